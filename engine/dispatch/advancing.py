"""Applies a round's answers, lost leases and claims to the runs that it has locked."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime

from engine.catalog import Catalog
from engine.dispatch import decisions
from engine.dispatch.calls import WITHHELD, Call
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.settlement import Answer, Settlement
from engine.dispatch.state import RunState
from engine.dispatch.storage import load_children, load_runs
from engine.jobs import Job
from engine.lifecycle import Ending
from engine.names import take_names
from engine.protocol.errors import Error
from events.store import load_events

Answered = tuple[Call, Answer]
InHand = list[tuple[RunState, Job]]

log = logging.getLogger(__name__)


def gather_runs(answered: Sequence[Answered], others: set[str], catalog: Catalog) -> dict[str, RunState]:
    """Loads only the states that their calls have not kept."""
    runs = {call.run_id: call.state for call, _ in answered if call.state}
    for run in runs.values():
        run.function = catalog.functions[run.function_id]
    return runs | load_runs(({call.run_id for call, _ in answered} | others) - runs.keys(), catalog)


def forget_states(answered: Sequence[Answered]) -> None:
    """After a save that failed, since they may hold changes that were not saved."""
    for call, _ in answered:
        call.state = None


def advance_runs(
    runs: dict[str, RunState],
    answered: Sequence[Answered],
    claimed: Sequence[tuple[str, str]],
    lost: Sequence[tuple[str, str]],
    catalog: Catalog,
    now: datetime,
    policy: RetryPolicy,
    is_stopping: bool,
) -> InHand:
    """Returns the jobs whose calls are to be made."""

    def in_hand(keys: Sequence[tuple[str, str]]) -> InHand:
        return [(runs[run_id], runs[run_id].jobs[step_key]) for run_id, step_key in keys]

    settled = in_hand([(call.run_id, call.step_key) for call, _ in answered])
    expired, due = in_hand(lost), in_hand(claimed)
    for (run, job), (_, answer) in zip(settled, answered, strict=True):
        if not run.is_over and answer.reply is not WITHHELD:
            Settlement(run, job, answer, now, policy, catalog).apply()
    for run, job in expired:
        _decide_alone(decisions.lose_call, run, job, now)
    for claim in take_names([claim for run in runs.values() if not run.is_over for claim in run.changes.signals]):
        decisions.refuse_signal(runs[claim.run_id], claim.step_key, now)
    _end_pauses([(run, job) for run, job in due if job.action == "pause" and not run.is_over], now)

    for run, job in filter(_is_to_be_called, settled + due):
        _decide_alone(decisions.put_back if is_stopping else decisions.clear_to_call, run, job, now)
    for run, job in filter(_is_to_be_called, settled + due):
        _decide_alone(decisions.begin_call, run, job, now)
    for run, job in settled + expired + due:
        if job.holds_slots and run.is_over:
            run.drop_job(job)
    return list(filter(_is_to_be_called, settled + due))


def _decide_alone(decide: Callable[..., None], run: RunState, *arguments: object) -> None:
    """A fault here would recur at every claim, so it fails its own run and not the round."""
    try:
        if not run.is_over:
            decide(run, *arguments)
    except Exception as error:
        log.exception("Could not move run %s on", run.id)
        run.changes.ending = Ending.failed(run.id, Error.of("EngineError", f"Stepwell could not go on: {error!r}"))


def _is_to_be_called(in_hand: tuple[RunState, Job]) -> bool:
    run, job = in_hand
    return job.state == "leased" and run.jobs.get(job.step_key) is job and not run.is_over


def _end_pauses(pauses: InHand, now: datetime) -> None:
    child_ids = [run.steps[job.step_key].child_run_id for run, job in pauses]
    children = load_children([child_id for child_id in child_ids if child_id])
    events = load_events(job.event_id for _, job in pauses if job.event_id)
    for (run, job), child_id in zip(pauses, child_ids, strict=True):
        _decide_alone(decisions.end_pause, run, job, events.get(job.event_id or ""), children.get(child_id or ""), now)
