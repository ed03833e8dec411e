"""Who replayed a run, from the audit log or from the bulk action that did it."""

from datetime import timedelta
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from access.models import AuditEntry
from runs.models import BulkAction, BulkItem, Run, Status
from runs.why.diagnosis import Diagnosis, Link, exactly

_AUDITED = {"replay": "replayed", "rerun": "reran", "edit": "edited and replayed"}
_CLOCK_DRIFT = timedelta(minutes=5)  # an outside source times its own runs
_MOST_ACTIONS = 200


class _Act(NamedTuple):
    actor: str
    reason: str
    how: str
    record: Link


def why_replayed(run: Run, is_named: bool = False) -> list[Diagnosis]:
    """For a replay, and for a run that has one. `is_named` is for a page that is not about this run."""
    if run.replay_of_id:
        original = Link.to("See the original", "run", run.environment, run.replay_of_id)
        return _explain(run, f"a run of {run.function.key}" if is_named else "an earlier run", original, not is_named)
    # The ledger already says what has become of a failed run.
    if run.is_open or run.status == Status.FAILED:
        return []
    if (
        replay := Run.objects.filter(replay_of=run).only("queued_at", "replay_of").order_by("queued_at").last()
    ) is None:
        return []
    replay.environment = run.environment
    return _explain(replay, "this run", Link.to("See the replay", "run", run.environment, replay.id), False)


def _explain(replay: Run, original: str, link: Link, is_own: bool) -> list[Diagnosis]:
    """Nothing if no person did it: a source may repeat a run by itself."""
    if (act := _by_hand(replay) or _in_bulk(replay)) is None:
        return []
    reason = f', with the reason "{act.reason}"' if act.reason else ""
    opening = "It is a replay" if is_own else "It ran again"
    sentence = f"{opening}: {act.actor} {act.how.format(original)} at {exactly(replay.queued_at)}{reason}."
    return [Diagnosis("replay", sentence, [link, act.record], needs_attention=False)]


def _by_hand(replay: Run) -> _Act | None:
    around = (replay.queued_at - _CLOCK_DRIFT, replay.queued_at + _CLOCK_DRIFT)
    entries = AuditEntry.objects.filter(environment=replay.environment, created_at__range=around, verb__in=_AUDITED)
    if (entry := entries.filter(links__1=["run", replay.id]).first()) is None:
        return None
    log = Link.to("See the audit log", "audit", replay.environment)
    return _Act(entry.actor, entry.reason, f"{_AUDITED[entry.verb]} {{}}", log)


def _in_bulk(replay: Run) -> _Act | None:
    before = BulkAction.objects.filter(environment=replay.environment, started_at__lte=replay.queued_at + _CLOCK_DRIFT)
    item = BulkItem.objects.filter(action=OuterRef("id"), run=replay.replay_of_id, replay=replay.id)
    latest = BulkAction.objects.filter(id__in=before.order_by("-started_at").values("id")[:_MOST_ACTIONS])
    if (action := latest.filter(Exists(item)).first()) is None:
        return None
    page = Link.to("See the bulk action", "bulk", replay.environment, action.id)
    return _Act(action.actor, action.reason, "replayed {} in bulk", page)
