"""What can be done to runs, any number at a time: one run is a queryset of one. `runs.audited` also says who did it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.db import transaction
from django.db.models import Q

from runs.control import Refused, Replay, Target, control_for
from runs.ledger import chain
from runs.models import OPEN_STATUSES, Function, Run, RunQuerySet, Status
from runs.reruns import failed_step, load_step_states, steps_to_keep

STILL_OPEN = "This run is still open. Cancel it or let it end first."
JUST_REPLAYED = "This run was just replayed, or is being replayed."
NO_FAILED_STEP = "This run completed, so it has no failed step to rerun from."


@dataclass(frozen=True)
class Result:
    done: dict[str, str] = field(default_factory=dict)  # for each run acted on, the run to look at next
    skipped: dict[str, str] = field(default_factory=dict)  # for each other run, why, in words that name no run

    def only(self) -> str:
        """For an action on one run: the run to look at next, unless it was skipped."""
        for reason in self.skipped.values():
            raise Refused(reason)
        return next(iter(self.done.values()))


def why_not_ended(run: Run | Target) -> str | None:
    return STILL_OPEN if run.status in OPEN_STATUSES else None


def why_not_replay(run: Run) -> str | None:
    return why_not_ended(run) or control_for(run.source).why_not("replay", run.function)


def why_not_rerun(run: Run) -> str | None:
    return why_not_ended(run) or control_for(run.source).why_not("rerun", run.function)


def why_not_edit(run: Run) -> str | None:
    return control_for(run.source).why_not("edit", run.function)


def why_not_cancel(run: Run) -> str | None:
    return _why_ended(run.status) or control_for(run.source).why_not("cancel", run.function)


def why_not_invoke(function: Function) -> str | None:
    return control_for(function.app.source).why_not("invoke", function)


@transaction.atomic
def replay_runs(runs: RunQuerySet, seen_at: datetime | None = None, from_failed_step: bool = False) -> Result:
    """Skips a run whose chain has an open replay, or one made after `seen_at`, when the caller last looked.

    Of several runs of one chain, only the latest is replayed.
    """

    def why_not(run: Target) -> str | None:
        return NO_FAILED_STEP if from_failed_step and run.status == Status.COMPLETED else why_not_ended(run)

    result, eligible = lock_for_replay(runs, "rerun" if from_failed_step else "replay", seen_at, why_not)
    if not from_failed_step:
        return start_replays([Replay(run) for run in eligible], result)
    states, replays = load_step_states([run.id for run in eligible]), []
    for run in eligible:
        steps = states[run.id]
        kept = steps_to_keep(steps, failed_step(steps, run.failed_step_key))
        replays.append(Replay(run, [step.step_key for step in kept]))
    return start_replays(replays, result)


@transaction.atomic
def cancel_runs(runs: RunQuerySet, reason: str) -> Result:
    result, eligible = _sort(_lock(runs), "cancel", lambda run: _why_ended(run.status))
    by_source = defaultdict(list)
    for run in eligible:
        by_source[run.source].append(run)
        result.done[run.id] = run.id
    for source, group in by_source.items():
        control_for(source).cancel(group, reason)
    return result


def lock_for_replay(
    runs: RunQuerySet, action: str, seen_at: datetime | None, why_not: Callable[[Target], str | None]
) -> tuple[Result, list[Target]]:
    """The runs that are skipped, and those that may be replayed before the caller's transaction ends."""
    # Each chain's first run is locked too, so that replays of two of its runs take turns.
    chains = dict(runs.values_list("id", chain()))
    locked = [run for run in _lock(Run.objects.among({*chains, *chains.values()})) if run.id in chains]
    in_the_way = Q(status__in=OPEN_STATUSES) | (Q(queued_at__gt=seen_at) if seen_at else Q())
    rivals = defaultdict(set)
    for first, replay in (
        Run.objects.among(chains.values(), "original").filter(in_the_way).values_list("original", "id")
    ):
        rivals[first].add(replay)

    result, wanted = _sort(locked, action, why_not)
    eligible: dict[str, Target] = {}
    for run in reversed(wanted):
        is_own_rival = run.status in OPEN_STATUSES  # an open replay may be edited
        if run.chain_id in eligible or rivals[run.chain_id] - ({run.id} if is_own_rival else set()):
            result.skipped[run.id] = JUST_REPLAYED
        else:
            eligible[run.chain_id] = run
    return result, list(reversed(eligible.values()))


def start_replays(replays: Sequence[Replay], result: Result) -> Result:
    """For runs from `lock_for_replay`, whose result this completes."""
    by_source = defaultdict(list)
    for replay in replays:
        by_source[replay.run.source].append(replay)
    for source, group in by_source.items():
        for run_id, replayed in control_for(source).replay(group).items():
            (result.skipped if isinstance(replayed, Refused) else result.done)[run_id] = str(replayed)
    return result


def _why_ended(status: str) -> str | None:
    return None if status in OPEN_STATUSES else f"This run has already ended: it is {status}."


def _lock(runs: RunQuerySet) -> list[Target]:
    locking = runs.order_by("id").select_for_update(of=["self"], no_key=True)
    return list(map(Target._make, locking.values_list(*Target._fields)))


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
