"""What can be done to runs, any number at a time: one run is a queryset of one. `audited.py` also says who did it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import TypeVar

from django.db import transaction
from django.db.models import Q

from db.statements import rows_of
from runs.actions.reruns import failed_step, load_step_states, rerun_from
from runs.control import Control, Refused, Replay, Rerun, Target, Unreachable, control_for
from runs.ledger import chain
from runs.models import OPEN_STATUSES, Function, Run, RunQuerySet, Status

STILL_OPEN = "This run is still open. Cancel it or let it end first."
JUST_REPLAYED = "This run was just replayed, or is being replayed."
NO_FAILED_STEP = "This run completed, so it has no failed step to rerun from."

Chains = dict[str, str]  # for each run's id, that of the first run of its chain
Work = TypeVar("Work", Target, Replay, Rerun)


@dataclass
class Result:
    done: dict[str, str] = field(default_factory=dict)  # for each run acted on, the run to look at next
    skipped: dict[str, str] = field(default_factory=dict)  # for each other run, why, in words that name no run
    unreachable: str | None = None  # why, if some were skipped because their source did not answer

    def add(self, answers: Mapping[str, str | Refused]) -> None:
        for run_id, answer in answers.items():
            if isinstance(answer, str):
                self.done[run_id] = answer
                continue
            self.skipped[run_id] = str(answer)
            if isinstance(answer, Unreachable):
                self.unreachable = str(answer)

    def only(self) -> str:
        """For an action on one run: the run to look at next, unless it was skipped."""
        for reason in self.skipped.values():
            raise Unreachable(reason) if self.unreachable else Refused(reason)
        if not self.done:
            raise Refused("This run has just been deleted.")
        return next(iter(self.done.values()))


def why_ended(status: str) -> str | None:
    return None if status in OPEN_STATUSES else f"This run has already ended: it is {status}."


def why_not_ended(run: Run | Target) -> str | None:
    return STILL_OPEN if run.status in OPEN_STATUSES else None


def why_not_replay(run: Run) -> str | None:
    return why_not_ended(run) or control_for(run.source).why_not("replay", run.function)


def why_too_soon_to_rerun(run: Run | Target) -> str | None:
    return None if control_for(run.source).reruns_open_runs else why_not_ended(run)


def why_not_rerun(run: Run) -> str | None:
    return why_too_soon_to_rerun(run) or control_for(run.source).why_not("rerun", run.function)


def why_not_edit(run: Run) -> str | None:
    return control_for(run.source).why_not("edit", run.function)


def why_not_cancel(run: Run) -> str | None:
    return why_ended(run.status) or control_for(run.source).why_not("cancel", run.function)


def why_not_invoke(function: Function) -> str | None:
    return control_for(function.app.source).why_not("invoke", function)


def chains_of(runs: RunQuerySet) -> Chains:
    return dict(rows_of(runs.values_list("id", chain())))


def replay_runs(runs: RunQuerySet, seen_at: datetime | None = None, from_failed_step: bool = False) -> Result:
    return replay_chains(chains_of(runs), seen_at, from_failed_step)


@transaction.atomic
def replay_chains(chains: Chains, seen_at: datetime | None, from_failed_step: bool) -> Result:
    """Skips a run whose chain has an open replay, or one made after `seen_at`, when the caller last looked.

    Of several runs of one chain, only the latest is replayed.
    """

    def why_not(run: Target) -> str | None:
        return NO_FAILED_STEP if from_failed_step and run.status == Status.COMPLETED else why_not_ended(run)

    result, eligible = lock_for_replay(chains, "rerun" if from_failed_step else "replay", seen_at, why_not)
    if not from_failed_step:
        for control, replays in _by_source([Replay(run) for run in eligible]):
            result.add(control.replay(replays))
        return result
    states = load_step_states([run.id for run in eligible])
    wanted = [rerun_from(run, states[run.id], failed_step(states[run.id], run.failed_step_key)) for run in eligible]
    for control, reruns in _by_source(wanted):
        result.add(control.rerun(reruns))
    return result


@transaction.atomic
def cancel_runs(runs: RunQuerySet, reason: str) -> Result:
    result, eligible = _sort(_lock(runs), "cancel", lambda run: why_ended(run.status))
    for control, group in _by_source(eligible):
        result.add({run.id: run.id for run in group} | dict(control.cancel(group, reason) or {}))
    return result


def lock_for_replay(
    chains: Chains, action: str, seen_at: datetime | None, why_not: Callable[[Target], str | None]
) -> tuple[Result, list[Target]]:
    """The runs that are skipped, and those that may be replayed before the caller's transaction ends."""
    # Each chain's first run is locked too, so that replays of two of its runs take turns.
    ids = [*chains, *(first for first in chains.values() if first not in chains)]
    locked = [run for run in _lock(Run.objects.among(ids), seen_at) if run.id in chains]
    in_the_way = Q(status__in=OPEN_STATUSES) | (Q(queued_at__gt=seen_at) if seen_at else Q())
    rivals = defaultdict(set)
    replays = Run.objects.among(chains.values(), "original").filter(in_the_way)
    for first, replay in rows_of(replays.values_list("original", "id")):
        rivals[first].add(replay)

    result, wanted = _sort(locked, action, why_not)
    eligible: dict[str, Target] = {}
    # By time, since only the engine's ids are in that order.
    for run in sorted(wanted, key=attrgetter("queued_at", "id"), reverse=True):
        first = run.chain_id
        # An open replay may be edited, so it is not its own rival.
        has_rival = first in rivals and (rivals[first] != {run.id} or run.status not in OPEN_STATUSES)
        if has_rival or first in eligible:
            result.skipped[run.id] = JUST_REPLAYED
        else:
            eligible[first] = run
    return result, list(reversed(eligible.values()))


def _by_source(work: Sequence[Work]) -> Iterable[tuple[Control, list[Work]]]:
    groups = defaultdict(list)
    for one in work:
        groups[(one if isinstance(one, Target) else one.run).source].append(one)
    return [(control_for(source), group) for source, group in groups.items()]


def _lock(runs: RunQuerySet, seen_at: datetime | None = None) -> list[Target]:
    columns = (name for name in Target._fields if name != "seen_at")
    return [Target._make((*row, seen_at)) for row in rows_of(runs.locking().values_list(*columns))]


def _sort(runs: list[Target], action: str, why_not: Callable[[Target], str | None]) -> tuple[Result, list[Target]]:
    kinds = {(run.source, run.function_id) for run in runs}
    functions = Function.objects.select_related("app").defer("config").in_bulk({number for _, number in kinds})
    refusals = {(source, number): control_for(source).why_not(action, functions[number]) for source, number in kinds}
    result, eligible = Result(), []
    for run in runs:
        if reason := why_not(run) or refusals[run.source, run.function_id]:
            result.skipped[run.id] = reason
        else:
            eligible.append(run)
    return result, eligible
