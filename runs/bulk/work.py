"""Works through a bulk action. A chunk and the record of it are one transaction, under the action's lock.

So whoever dies, and however many work at once, no run is acted on twice and none is missed. A source that acts outside
the transaction must know a request that it has had before.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable

import msgspec
from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from access.audit import Actor
from db.errors import TRANSIENT_ERRORS
from db.queries import prefer_keys, take_turn
from runs.actions.many import Result, cancel_runs, replay_chains
from runs.actions.pausing import resume_function
from runs.bulk import lifecycle, pacing
from runs.bulk.eligibility import dealt_with
from runs.bulk.sql import sql
from runs.control import controls
from runs.ledger import chain
from runs.models import App, BulkAction, Run

_GONE = "It has been deleted."
_FEWEST_READ = 500  # items at once, since any number of them may be skipped

log = logging.getLogger(__name__)


def advance(action_id: str) -> tuple[BulkAction, float]:
    """One chunk. Returns the action, and the seconds until there may be more to do."""
    try:
        return _advance(action_id)
    except TRANSIENT_ERRORS:
        raise
    except Exception as error:  # it would fail in the same way at every try
        log.exception("Could not go on with the bulk action %s", action_id)
        return _stop_itself(BulkAction.objects.get(id=action_id), f"Stepwell could not go on: {error!r}"), 0


def finish(action: BulkAction, report: Callable[[BulkAction], None] = lambda _: None) -> BulkAction:
    """Work on it here until it ends. A worker takes over if this process dies."""
    while action.is_running:
        action, seconds = advance(action.id)
        report(action)
        time.sleep(seconds)
    return action


@transaction.atomic
def _advance(action_id: str) -> tuple[BulkAction, float]:
    action, now = lifecycle.lock(action_id), timezone.now()
    if not action.is_running:
        return action, 0
    prefer_keys()
    verdicts: Counter[str] = Counter(
        dict(sql.run("judge_replays", action=action.id)) if action.canary or action.brake else {}
    )
    action.failed += verdicts["failed"]
    if why := pacing.why_stop(action, verdicts["cancelled"]):
        action.save(update_fields=["failed"])
        return _stop_itself(action, why), 0

    allowed = pacing.allowance(action, verdicts["unsettled"], now)
    result = Result()
    if ids := _next_ids(action, allowed.runs):
        result = _act(action, _few_enough(action, ids))
        action.paced_until = pacing.paced_until(action, len(result.done), now)
    action.touched_at = Now()
    if result.unreachable:
        action.save()
        return _stop_itself(action, result.unreachable), 0
    if action.left:
        action.save()
        return action, allowed.wait_seconds
    lifecycle.end(action, BulkAction.State.FINISHED)
    if action.resumes:
        resume_function(Actor(action.environment, action.actor, action.reason), action.resumes)
    return action, 0


def _next_ids(action: BulkAction, most: int) -> list[str]:
    after = action.reached
    while most and action.left:
        rows = sql.run("find_next_items", action=action.id, reached=after, most=max(most, _FEWEST_READ))
        items = [(run_id, is_waiting) for is_own, run_id, is_waiting in rows if is_own]
        if ids := [run_id for run_id, is_waiting in items if is_waiting]:
            return ids[:most]
        after = items[-1][0]
    return []


def _few_enough(action: BulkAction, ids: list[str]) -> list[str]:
    """A source that is asked over the network would keep a whole chunk's locks for too long."""
    limits = {control.source.value: control.most_at_once for control in controls() if control.most_at_once}
    if not App.objects.filter(environment=action.environment_id, source__in=limits).exists():
        return ids
    sources = Run.objects.among(ids).filter(source__in=limits).values_list("source", flat=True).distinct()
    return ids[: min((limits[source] for source in sources), default=len(ids))]


def _act(action: BulkAction, ids: list[str]) -> Result:
    is_replay = action.verb == BulkAction.Verb.REPLAY
    if is_replay:
        result = _replay(action, ids)
    else:
        reason = f"Cancelled in bulk by {action.actor}{f': {action.reason}' if action.reason else '.'}"
        result = cancel_runs(Run.objects.among(ids), reason)
    skipped = {run_id: result.skipped.get(run_id, _GONE) for run_id in ids if run_id not in result.done}
    if is_replay or skipped:
        sql.run(
            "save_items",
            action=action.id,
            first=ids[0],
            last=ids[-1],
            replays=msgspec.json.encode(result.done if is_replay else {}).decode(),
            skipped=msgspec.json.encode(skipped).decode(),
            is_watched=bool(action.brake) or action.done < (action.canary or 0),
        )
    action.done, action.skipped, action.reached = action.done + len(result.done), action.skipped + len(skipped), ids[-1]
    return result


def _replay(action: BulkAction, ids: list[str]) -> Result:
    """Checked again, since someone else may have dealt with a run since the draft."""
    take_turn(f"bulk replay {action.environment_id}")  # a parent's replay and its child's share no row to lock
    doubtful = sql.run("find_doubtful_items", action=action.id, first=ids[0], last=ids[-1], ids=ids)
    chains, settled = {run_id: run_id for run_id in ids}, {}
    checked = Run.objects.among([run_id for (run_id,) in doubtful])
    for run_id, first, reason in checked.values_list("id", chain(), dealt_with()) if doubtful else ():
        if reason:
            settled[run_id] = reason
            del chains[run_id]
        else:
            chains[run_id] = first
    result = replay_chains(chains, action.created_at, action.from_failed_step)
    result.skipped |= settled
    return result


def _stop_itself(action: BulkAction, why: str) -> BulkAction:
    return lifecycle.stop(Actor(action.environment, "Stepwell", why), action.id, why)
