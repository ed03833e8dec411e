"""Retries, which a history leaves out: those that a description shows, joined to those that were seen before."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from msgspec.structs import replace
from temporalio.api.enums.v1 import PendingNexusOperationState
from temporalio.api.failure.v1 import Failure
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionResponse

from runs.models import OPEN_STATUSES, Attempt, Status
from sources.rows import AttemptRow
from sources.temporal.history.events import known, milliseconds
from sources.temporal.history.failures import set_failure
from sources.temporal.history.steps import UNNUMBERED, Step, begin_attempt

_UNRECORDED = "unrecorded_attempts"


def add_pending(steps: Mapping[int, Step], description: DescribeWorkflowExecutionResponse) -> None:
    """The description may be a moment older than the history, so it speaks only of steps that are still open."""
    activities = {one.facts["activity_id"]: one for one in steps.values() if one.is_open and "activity_id" in one.facts}
    for activity in description.pending_activities:
        if step := activities.get(activity.activity_id):
            started_at, failed_at = known(activity.last_started_time), known(activity.last_attempt_complete_time)
            due_at = known(activity.next_attempt_schedule_time) or known(activity.scheduled_time)
            # While it backs off, some servers still give the start of the attempt that failed.
            is_started = started_at is not None and (failed_at is None or started_at > failed_at)
            failed = None
            if activity.attempt > 1:
                failed = _failed(step, activity.attempt - 1, activity.last_failure, failed_at, due_at)
            if is_started:
                begin_attempt(step, max(activity.attempt, 1), due_at, started_at)
                step.earlier += [failed] if failed else []
            elif failed:
                _back_off(step, failed)
            step.facts |= {"paused": True} if activity.paused else {}
    for call in description.pending_nexus_operations:
        step = steps.get(call.scheduled_event_id)
        is_started = call.state == PendingNexusOperationState.PENDING_NEXUS_OPERATION_STATE_STARTED
        if step and step.latest.status == Status.RUNNING and call.HasField("last_attempt_failure") and not is_started:
            times = known(call.last_attempt_complete_time), known(call.next_attempt_schedule_time)
            _back_off(step, _failed(step, max(call.attempt, 1), call.last_attempt_failure, *times))


def attempts_of(step: Step, seen: AttemptRow | None) -> list[AttemptRow]:
    """The rows to write, given the latest that is stored. Those before that one are final, and are left alone."""
    latest = step.latest
    if latest.number == UNNUMBERED:
        latest.number = 1 if seen is None else seen.number + (seen.status == Status.RETRYING)
        if latest.number > 1:
            latest.queued_at = latest.started_at = latest.duration_ms = None
    if seen is None:
        rows, recorded = [*step.earlier, latest], 0
    else:
        latest.number = max(latest.number, seen.number)  # an operator may have reset Temporal's count
        rows = [*(row for row in step.earlier if row.number >= seen.number), latest]
        recorded = seen.number - 1 - _facts(seen).get(_UNRECORDED, 0)
        if rows[0].number == seen.number:
            _fill_times(rows[0], seen)
        else:
            rows.insert(0, _overtaken(seen, step))
    if len(rows) > 1 and latest.kind != Attempt.Kind.FUNCTION and rows[-2].number == latest.number - 1:
        latest.queued_at = latest.queued_at or rows[-2].wake_at
    for row in rows:
        row.latest, row.attributes = row is latest, None
    latest.attributes = step.facts | _left_out(step, latest.number - recorded - len(rows)) or None
    return rows


def _failed(
    step: Step, number: int, failure: Failure, ended_at: datetime | None, wake_at: datetime | None
) -> AttemptRow:
    row = replace(step.latest, number=number, status=Status.FAILED, queued_at=None, started_at=None)
    row.ended_at, row.wake_at = ended_at, wake_at
    set_failure(row, failure)
    return row


def _back_off(step: Step, failed: AttemptRow) -> None:
    step.facts["first_scheduled_at"] = step.latest.queued_at
    step.latest, failed.status = failed, Status.RETRYING


def _fill_times(row: AttemptRow, seen: AttemptRow) -> None:
    if row.started_at is None and seen.started_at:
        row.queued_at, row.started_at = seen.queued_at, seen.started_at
        if row.ended_at:
            row.duration_ms = milliseconds(seen.started_at, row.ended_at)
    row.queued_at = row.queued_at or (seen.queued_at if row.started_at else None)


def _overtaken(seen: AttemptRow, step: Step) -> AttemptRow:
    """A later attempt has begun, so this one failed. If it was last seen running, when it did is not known."""
    row = replace(seen, function_id=step.latest.function_id, input=step.latest.input, status=Status.FAILED)
    if seen.status in OPEN_STATUSES and seen.started_at is None:
        row.queued_at = None  # or it would seem to have queued for ever
    if step.last_failure and not row.error and row.number == step.latest.number - 1:
        set_failure(row, step.last_failure)
    return row


def _left_out(step: Step, count: int) -> dict[str, Any]:
    if count <= 0:
        return {}
    if step.last_failure is None:
        return {_UNRECORDED: count}
    failed = replace(step.latest)
    set_failure(failed, step.last_failure)
    return {_UNRECORDED: count, "previous_error": f"{failed.error_type}: {failed.error_message}"}


def _facts(row: AttemptRow) -> dict[str, Any]:
    return row.attributes if isinstance(row.attributes, dict) else {}
