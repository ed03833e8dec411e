"""Turns a reported sleep or wait into the job and attempt that hold its place."""

from datetime import datetime

from engine.dispatch.state import Attempt, Job
from engine.durations import parse_deadline
from engine.expressions import ExpressionError, compile_expression
from engine.lifecycle import NewWait
from engine.limits import MAX_PAUSE
from engine.protocol.replies import Operation
from events import payloads
from events.limits import MAX_NAME_LENGTH


class InvalidPause(Exception):
    def __init__(self, step: Operation, problem: object) -> None:
        super().__init__(f'The step "{step.label}" is invalid: {str(problem).rstrip(".")}.')
        self.step_key = step.id


def plan_sleep(step: Operation, job: Job, attempt: Attempt, now: datetime) -> None:
    # Both SDKs put the time in `name`.
    wake_at = _deadline(step, step.option("duration") or step.name, now)
    job.action, job.due_at = "sleep", wake_at
    attempt.kind, attempt.status, attempt.started_at, attempt.wake_at = "sleep", "sleeping", now, wake_at


def plan_wait(step: Operation, job: Job, attempt: Attempt, since: datetime, now: datetime) -> NewWait:
    event_name = step.option("event") or payloads.storable(step.name or "")
    if not 0 < len(event_name) <= MAX_NAME_LENGTH:
        raise InvalidPause(step, f"an event's name has 1 to {MAX_NAME_LENGTH} characters")
    if condition := step.option("if") or None:
        try:
            compile_expression(condition)
        except ExpressionError as error:
            raise InvalidPause(step, error) from None
    deadline = _deadline(step, step.option("timeout"), now)
    job.action, job.state, job.due_at = "wait", "parked", deadline
    attempt.kind, attempt.status, attempt.started_at, attempt.wake_at = "wait", "waiting", now, deadline
    attempt.input = payloads.encode({"event": event_name, "if": condition})
    return NewWait(job.run_id, job.step_key, attempt.environment_id, event_name, condition, since, deadline)


def _deadline(step: Operation, text: str | None, now: datetime) -> datetime:
    try:
        deadline = parse_deadline(text or "", now)
    except ValueError as error:
        raise InvalidPause(step, error) from None
    if deadline - now > MAX_PAUSE:
        raise InvalidPause(step, f"it may last {MAX_PAUSE.days} days at most")
    return max(deadline, now)
