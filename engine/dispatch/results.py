"""Records what an app reports that it has done, whether in an answer or in a checkpoint."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from engine.dispatch.state import Attempt, Trace
from engine.invocations import with_engine_fields
from engine.jobs import Job
from engine.limits import MAX_DEFERRALS, MAX_OUTPUT_BYTES, MAX_STATE_BYTES, MAX_STEPS
from engine.metadata import Note
from engine.protocol.errors import Error
from engine.protocol.replies import Operation
from events import payloads
from events.limits import MAX_EVENT_BYTES
from ui.formats import milliseconds_between

SUCCESSES = {"Step", "StepRun"}
RESULTS = SUCCESSES | {"StepError", "StepFailed"}
DEFERS = {"DeferAdd", "DeferAbort"}
Span = tuple[datetime, datetime]

_ENDLESS = 2**63  # nanoseconds: 292 years


def time_steps(steps: Sequence[Operation], since: datetime, until: datetime) -> list[Span]:
    """When each step ran. The app's clock is trusted for lengths only: the last step ends at `until`."""
    timings = [step.timing for step in steps if step.timing and 0 <= step.timing.a + step.timing.b < _ENDLESS]
    if len(timings) < len(steps):
        # The first takes the call's time, so that it is counted once.
        return [(until if place else since, until) for place in range(len(steps))]
    end = max((timing.a + timing.b for timing in timings), default=0)

    def place(nanoseconds: float) -> datetime:
        return max(since, until - timedelta(microseconds=min(max(end - nanoseconds, 0), _ENDLESS) / 1000))

    return [(place(timing.a), place(timing.a + max(timing.b, 0))) for timing in timings]


def set_span(attempt: Attempt, span: Span) -> Attempt:
    attempt.started_at, attempt.ended_at = span
    attempt.duration_ms = milliseconds_between(*span)
    return attempt


def record_result(trace: Trace, step: Operation, span: Span, queued_at: datetime) -> Attempt:
    """The attempt that this result ends. It is not yet saved: a failed one may be tried again."""
    known = trace.steps.get(step.id)
    name, kind = (known.name, known.kind) if known else (step.label, "run")
    attempt = set_span(trace.open_attempt(step.id, name, kind, min(queued_at, span[0])), span)
    if step.opts and "input" in step.opts:
        attempt.input = payloads.exact(step.opts["input"])
    if step.metadata != payloads.NULL:
        trace.changes.notes.append(Note(step.id, attempt.number, payloads.exact(step.metadata)))
    if step.op in SUCCESSES:
        attempt.complete(payloads.exact(step.data))
        attempt.is_bare = step.op == "Step" or None
    else:
        attempt.fail(Error.reported(step.error))
    return attempt


def leave_retried_step(trace: Trace, job: Job, reported: Sequence[Operation]) -> None:
    """Close the attempt that this call began, if the app has gone on to something else."""
    attempt = trace.steps.get(job.attempt_key or "")
    if attempt and attempt.ended_at is None and all(step.id != attempt.step_key for step in reported):
        attempt.status = "completed" if attempt.kind == "function" else "cancelled"
        attempt.ended_at = attempt.started_at
        trace.put_attempt(attempt)


def record_deferrals(trace: Trace, operations: Sequence[Operation], slug: str) -> bool:
    """Whether any was new. `slug` is that of the run's own function."""
    before = dict(trace.deferrals)
    for operation in operations:
        if operation.op == "DeferAbort" and trace.deferrals.get(key := operation.option("target_hashed_id") or ""):
            trace.deferrals[key], trace.changes.deferrals[key] = False, None
        elif operation.op == "DeferAdd" and operation.id not in trace.deferrals:
            data = operation.object_option("input")
            if data is None or len(data) > MAX_EVENT_BYTES or len(trace.deferrals) >= MAX_DEFERRALS:
                trace.changes.warnings["defers"] = (
                    f'"{operation.label}" was left out. A run may have {MAX_DEFERRALS} defers, '
                    f"each with an object of up to {MAX_EVENT_BYTES // 2**20} MiB."
                )
                continue
            fields = {"fn_slug": operation.option("fn_slug"), "parent_fn_slug": slug, "parent_run_id": trace.id}
            trace.deferrals[operation.id] = True
            trace.changes.deferrals[operation.id] = with_engine_fields(data, fields)
    return trace.deferrals != before


def too_many_steps(count: int) -> Error | None:
    return Error.of("TooManySteps", f"A run may have {MAX_STEPS:,} steps at most.") if count > MAX_STEPS else None


def output_too_large(step: Operation) -> Error | None:
    if len(step.data) <= MAX_OUTPUT_BYTES:
        return None
    message = f"The step's output is {len(step.data):,} bytes; the limit is {MAX_OUTPUT_BYTES // 2**20} MiB."
    return Error.of("OutputTooLarge", message)


def state_too_large(trace: Trace) -> Error | None:
    if trace.saved_bytes <= MAX_STATE_BYTES:
        return None
    message = f"The results of this run's steps exceed the limit of {MAX_STATE_BYTES // 2**20} MiB."
    return Error.of("StateTooLarge", message)
