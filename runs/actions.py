"""What a person can do to runs. Each action takes a queryset: one run is a queryset of one."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from runs.control import Refused, control_for
from runs.ledger import chain
from runs.models import OPEN_STATUSES, Function, Run, RunQuerySet


@dataclass(frozen=True)
class Result:
    done: dict[str, str] = field(default_factory=dict)  # for each run acted on, the run to look at next
    skipped: dict[str, str] = field(default_factory=dict)  # for each other run, why

    def only(self) -> str:
        """For an action on one run: the run to look at next, unless it was skipped."""
        for reason in self.skipped.values():
            raise Refused(reason)
        return next(iter(self.done.values()))


def why_not_replay(run: Run) -> str | None:
    if run.is_open:
        return "This run is still open. Cancel it or let it end first."
    return control_for(run.source).why_not("replay", run.function)


def why_not_cancel(run: Run) -> str | None:
    if not run.is_open:
        return f"This run has already ended: it is {run.status}."
    return control_for(run.source).why_not("cancel", run.function)


def why_not_invoke(function: Function) -> str | None:
    return control_for(function.app.source).why_not("invoke", function)


@transaction.atomic
def replay_runs(runs: RunQuerySet, seen_at: datetime | None = None) -> Result:
    """Skips a run whose chain has an open replay, or one made after `seen_at`, when the caller last looked."""
    # Each chain's first run is locked too, so that replays of two of its runs take turns.
    chains = dict(runs.values_list("id", chain()))
    everyone = _lock(Run.objects.filter(id__in={*chains, *chains.values()}))
    locked = [run for run in everyone if run.id in chains]
    in_the_way = Q(status__in=OPEN_STATUSES) | (Q(queued_at__gt=seen_at) if seen_at else Q())
    replays = dict(Run.objects.filter(in_the_way, original__in=chains.values()).values_list("original", "id"))

    def why_not(run: Run) -> str | None:
        if run.chain_id in replays and not run.is_open:
            return f"This run was just replayed, as {replays[run.chain_id]}."
        return why_not_replay(run)

    result, eligible = _sort(locked, why_not)
    for source, group in eligible.items():
        for run_id, replayed in control_for(source).replay(group).items():
            (result.skipped if isinstance(replayed, Refused) else result.done)[run_id] = str(replayed)
    return result


@transaction.atomic
def cancel_runs(runs: RunQuerySet, reason: str) -> Result:
    result, eligible = _sort(_lock(runs), why_not_cancel)
    for source, group in eligible.items():
        control_for(source).cancel(group, reason)
        result.done.update({run.id: run.id for run in group})
    return result


def invoke_function(function: Function, payload: str, origin: str) -> str:
    if reason := why_not_invoke(function):
        raise Refused(reason)
    return control_for(function.app.source).invoke(function, payload, origin)


def _lock(runs: RunQuerySet) -> list[Run]:
    return list(runs.for_table().order_by("id").select_for_update(of=["self"], no_key=True))


def _sort(runs: list[Run], why_not: Callable[[Run], str | None]) -> tuple[Result, dict[str, list[Run]]]:
    result, eligible = Result(), defaultdict(list)
    for run in runs:
        if reason := why_not(run):
            result.skipped[run.id] = reason
        else:
            eligible[run.source].append(run)
    return result, eligible
