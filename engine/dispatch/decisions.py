"""What a claim, a lost lease or the end of a step does to a run. No I/O: time comes in as an argument."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from engine.dispatch.results import state_too_large
from engine.dispatch.state import Attempt, RunState
from engine.flow.keys import BadKey
from engine.jobs import DISCOVERY, RUN_SLOT, Job
from engine.lifecycle import FINISH_TIMEOUT, START_TIMEOUT, Ending, NewWait
from engine.limits import MAX_LOST_ATTEMPTS
from engine.protocol.errors import Error
from events import payloads
from events.store import StoredEvent

_LOST = Error.of("AttemptLost", "The engine stopped before the app answered, so the outcome is unknown.")
_SIGNAL_TAKEN = Error.of("SignalConflict", "Another step already waits for this signal.")
_UNSERVED = "This sample run was due to go on, but its app runs only in Stepwell's demo."
_TIMED_OUT = "Timed out waiting for the invoked function to end."
# The Elixir SDK knows this error only if it has all three fields.
_INVOKE_TIMEOUT = Error.reported(
    msgspec.json.encode({"name": "InngestInvokeTimeoutError", "message": _TIMED_OUT, "error": _TIMED_OUT})
)


class Child(NamedTuple):
    """A run that a step invoked."""

    id: str
    status: str
    ended_at: datetime | None
    output: str | None
    error: str | None
    cancel_reason: str | None


def clear_to_call(run: RunState, job: Job, now: datetime) -> None:
    """Before each call. It may end the run, hold it, or send the job back to its gates."""
    function, timeouts = run.function, run.function.flow.timeouts
    if not function.is_served:
        run.changes.ending = Ending(run.id, "cancelled", cancel_reason=_UNSERVED)
    elif function.is_paused and not run.started_at:
        run.release_slots(job)
        job.hold()
        run.put_job(job)
    # The router keeps these deadlines too, but it may be behind.
    elif timeouts and timeouts.start and not run.started_at and now > job.due_at + timeouts.start:
        run.changes.ending = Ending.timed_out(run.id, START_TIMEOUT)
    elif timeouts and timeouts.finish and run.started_at and now > run.started_at + timeouts.finish:
        run.changes.ending = Ending.timed_out(run.id, FINISH_TIMEOUT)
    elif job.rules != function.gates.fingerprint:
        run.release_slots(job)
        try:
            function.gates.assign(job, run.events[0], is_first_call=not run.started_at)
        except BadKey as bad_key:
            run.changes.ending = Ending.failed(run.id, bad_key.error)
        run.queue_job(job, job.due_at, now)


def put_back(run: RunState, job: Job, now: datetime) -> None:
    """For a run that could go straight on to its next call, but is to wait its turn again."""
    job.throttle = None
    run.queue_job(job, min(job.due_at, now), now)


def begin_call(run: RunState, job: Job, now: datetime) -> None:
    if not run.started_at:
        run.started_at = now
        if (timeouts := run.function.flow.timeouts) and timeouts.finish:
            deadline = now + timeouts.finish
            run.changes.waits.append(NewWait(run.id, FINISH_TIMEOUT, run.environment_id, now, deadline, cancels=True))
        if run.function.gates.limits_runs:
            _keep_run_slot(run, job, now)
    if job.attempt_key:
        step = run.steps[job.attempt_key]
        attempt = run.open_attempt(step.step_key, step.name, step.kind, job.due_at)
        attempt.status, attempt.started_at = "running", now


def end_pause(run: RunState, job: Job, event: StoredEvent | None, child: Child | None, now: datetime) -> None:
    """A sleep is over, or a wait, a signal or an invocation has its result or has timed out."""
    attempt = run.steps[job.step_key]
    attempt.status, attempt.ended_at = "completed", now
    if event:
        attempt.output, attempt.event_id = event.text, event.id
    elif attempt.kind != "invoke":
        attempt.output = job.content
    elif child and child.status == "completed":
        attempt.output = child.output or "null"
    else:
        attempt.fail(_invocation_error(job, child))
    run.put_attempt(attempt)
    run.save(attempt)
    if error := state_too_large(run):
        fail_run(run, error, attempt)
    else:
        after_step(run, job, now)


def refuse_signal(run: RunState, step_key: str, now: datetime) -> None:
    attempt = run.steps[step_key]
    attempt.fail(_SIGNAL_TAKEN)
    attempt.ended_at = now
    fail_run(run, _SIGNAL_TAKEN, attempt)


def lose_call(run: RunState, job: Job, now: datetime) -> None:
    """The lease ran out. That is no fault of the function's, so it spends no retry, up to a cap."""
    attempt = current_attempt(run, job)
    attempt.started_at, attempt.ended_at = attempt.started_at or now, now
    attempt.fail(_LOST)
    job.losses += 1
    if job.losses >= MAX_LOST_ATTEMPTS:
        fail_run(run, _LOST, attempt)
    else:
        retry(run, job, attempt, now, now)


def current_attempt(run: RunState, job: Job) -> Attempt:
    """The attempt that this job's call was, counted as the function's own code where no step is known."""
    step = run.steps.get(job.attempt_key or "")
    if step and step.position is None:
        return run.open_attempt(step.step_key, step.name, step.kind, job.due_at)
    return run.open_attempt(f"function:{len(run.saved)}", "Function code", "function", job.due_at)


def after_step(run: RunState, job: Job, now: datetime) -> None:
    """Ask what comes next once the steps that were started together have all ended, or the first of a race has."""
    run.drop_job(job)
    if DISCOVERY not in run.jobs and (job.races or all(other.races for other in run.jobs.values())):
        run.put_job(job.sibling(DISCOVERY, "call", now))


def retry(run: RunState, job: Job, attempt: Attempt, retry_at: datetime, now: datetime) -> None:
    attempt.status, attempt.wake_at = "retrying", retry_at
    job.attempt_key, job.throttle = attempt.step_key, None
    run.queue_job(job, retry_at, now)


def fail_run(run: RunState, error: Error, attempt: Attempt) -> None:
    ending = run.changes.ending = Ending.failed(run.id, error)
    ending.error_type, ending.failed_step_key = attempt.error_type or error.type, attempt.step_key
    ending.failed_step = None if attempt.kind == "function" else attempt.name


def _keep_run_slot(run: RunState, first_call: Job, now: datetime) -> None:
    *for_calls, for_run = first_call.slots or []
    keeper = run.changes.jobs[RUN_SLOT] = first_call.sibling(RUN_SLOT, "pause", now)
    keeper.state, keeper.slots, keeper.holds_slots = "parked", [for_run], True
    first_call.slots, first_call.holds_slots = for_calls or None, bool(for_calls)
    run.put_job(first_call)


def _invocation_error(job: Job, child: Child | None) -> Error:
    if reported := job.content or (child and child.error):
        return Error.reported(payloads.decode(reported, msgspec.Raw))
    if child and child.ended_at:
        return Error.of("InngestInvokeCancelledError", f"The invoked run was cancelled. {child.cancel_reason}")
    return _INVOKE_TIMEOUT
