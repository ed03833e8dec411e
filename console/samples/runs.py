"""Plays one run of a shop function, until it ends or reaches the present."""

import json
from collections.abc import Coroutine
from datetime import datetime, timedelta
from itertools import count
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import inngest

from console.samples.apps import SampleFunction
from console.samples.errors import as_reported, as_uncaught
from console.samples.rows import SampleRun
from console.samples.steps import StepFailed, Steps, Stopped, lag
from engine.dispatch.state import Attempt
from engine.jobs import DISCOVERY
from engine.lifecycle import NewRun, NewWait, RunRow
from engine.protocol.errors import Error
from events.store import StoredEvent
from runs.models import OPEN_STATUSES
from ui.formats import milliseconds_between

if TYPE_CHECKING:
    from console.samples.stage import Stage

_FUNCTION_CODE = "Function code"


def play_run(stage: "Stage", run: SampleRun, function: SampleFunction, event: StoredEvent, data: object) -> None:
    replies = (stage.reply(rule.event, run.queued_at) for rule in function.engine.cancel_rules)
    cancellation = next(filter(None, replies), None)
    stop_at = cancellation.received_at if cancellation else stage.now
    steps = Steps(stage, run, SimpleNamespace(data=data, ts=event.ts), function.engine.max_attempts, stop_at)
    steps.call_at += lag() + lag() + stage.queue_delay(function, run.queued_at)
    try:
        if steps.call_at > stop_at:
            raise Stopped
        run.started_at, run.status = steps.call_at, "running"
        _call(run, function, steps)
    except Stopped:
        if cancellation:
            _cancel(run, steps, cancellation)
        else:
            _leave_open(stage, run, function, event, steps)
    for position, attempt in enumerate(steps.saved):
        attempt.position = position
    stage.chunk.attempts += steps.attempts


def _call(run: SampleRun, function: SampleFunction, steps: Steps) -> None:
    for number in count(1):
        steps.begin_attempt(number)
        try:
            output = json.dumps(_result_of(function.handler(steps)))
        except StepFailed as failure:
            _fail(run, steps, as_uncaught(failure.attempt.error or ""), failure.attempt, steps.end_call())
            return
        except Exception as exception:
            error, is_retriable = as_reported(exception), not isinstance(exception, inngest.NonRetriableError)
            attempt = steps.end_attempt(f"function:{len(steps.saved)}", _FUNCTION_CODE, "function", number)
            if not steps.retry(attempt, error, is_retriable):
                _fail(run, steps, error, attempt, steps.due_at)
                return
        else:
            if steps.saved:
                last_call = steps.end_call() - steps.call_at
                _end(run, steps, "completed", steps.call_at + last_call, last_call)
            else:
                steps.end_attempt("function:0", _FUNCTION_CODE, "function", number).output = output
                _end(run, steps, "completed", steps.due_at)
            run.output = output
            return


def _result_of(call: Coroutine[Any, Any, object]) -> object:
    """Nothing in it really waits, so it needs no event loop."""
    try:
        call.send(None)
    except StopIteration as done:
        return done.value
    raise SystemError("A function of the example shop awaited something other than a step or a service.")


def _fail(run: SampleRun, steps: Steps, error: Error, attempt: Attempt, moment: datetime) -> None:
    run.error, run.error_type, run.error_message = error.text, error.type, error.message
    run.failed_step_key, run.failed_step = attempt.step_key, None if attempt.kind == "function" else attempt.name
    _end(run, steps, "failed", moment)


def _cancel(run: SampleRun, steps: Steps, event: StoredEvent) -> None:
    ended_at = event.received_at + lag()
    run.cancel_reason, run.cancel_event_id = f"Cancelled by the event {event.name}.", event.id
    if attempt := _open_attempt(steps):
        if attempt.status == "retrying":
            attempt.status, attempt.wake_at = "failed", None
        else:
            attempt.status, attempt.ended_at = "cancelled", ended_at
    _end(run, steps, "cancelled", ended_at)


def _end(run: SampleRun, steps: Steps, status: str, moment: datetime, active: timedelta = timedelta(0)) -> None:
    run.status, run.ended_at, run.duration_ms = status, moment, milliseconds_between(run.started_at, moment)
    if (until := run.started_at) is None:
        return
    spans = [
        (one.started_at, one.ended_at) for one in steps.attempts if one.duration_ms and one.started_at and one.ended_at
    ]
    for started_at, ended_at in sorted(spans):
        if ended_at > until:  # steps that ran side by side count once
            active += ended_at - max(started_at, until)
            until = ended_at
    run.active_ms = active / timedelta(milliseconds=1)


def _leave_open(stage: "Stage", run: SampleRun, function: SampleFunction, event: StoredEvent, steps: Steps) -> None:
    """With the job and the waits by which the engine takes it from here."""
    row = RunRow(run.id, run.environment_id, run.function_id, run.event_id, run.queued_at)
    new = NewRun.of(row, function.engine, event)
    job, waits, attempt = new.job, new.waits, _open_attempt(steps)
    if attempt and attempt.wake_at:
        run.status = attempt.status
        job = job.sibling(DISCOVERY if attempt.status == "retrying" else attempt.step_key, "call", steps.due_at)
        job.queue(attempt.wake_at, run.queued_at)
        if attempt.status == "retrying":
            job.attempt, job.attempt_key = attempt.number, attempt.step_key
        else:
            job.action = "pause"
        if attempt.status == "waiting":
            job.state, sent = "parked", json.loads(attempt.input or "{}")
            wait = NewWait(run.id, attempt.step_key, run.environment_id, stage.now, attempt.wake_at)
            wait.event_name, wait.condition = sent.get("event"), sent.get("if")
            waits.append(wait)
    elif run.started_at:
        job = job.sibling(DISCOVERY, "call", steps.due_at)
    for wait in waits:
        wait.since = stage.now  # no earlier event was for it, and the router would read them all to find that out
    stage.chunk.jobs.append(job)
    stage.chunk.waits += waits


def _open_attempt(steps: Steps) -> Attempt | None:
    return steps.attempts[-1] if steps.attempts and steps.attempts[-1].status in OPEN_STATUSES else None
