"""Storing what was read, and deciding when to read it again."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import F, IntegerField, Value
from django.db.models.functions import Cast, Least, Now, Power
from django.utils import timezone

from db.statements import as_json
from runs.models import OPEN_STATUSES, Attempt, Run, Status
from sources.temporal.history.events import moment
from sources.temporal.history.mapping import Workflow
from sources.temporal.history.storing import store_workflows
from sources.temporal.ids import run_id_of
from sources.temporal.models import Execution, Namespace
from sources.temporal.sql import sql
from sources.temporal.sync.hurrying import hurry
from sources.temporal.sync.reading import Reading

LOST = "Temporal no longer has this workflow, so how it ended is not known."

# Of the time for which it has been still. So a run costs a number of calls that grows only as the logarithm of its age.
_BUSY_SHARE, _IDLE_SHARE = 0.1, 1.0
_LEAST_SECONDS = 0.7
_EVENTS_PER_SECOND = 2_000  # a long history is read whole, so less often


@transaction.atomic
def save_readings(namespace: Namespace, readings: Sequence[Reading]) -> None:
    workflows = [
        Workflow(one.workflow_id, one.temporal_run_id, one.history, one.description) for one in readings if one.history
    ]
    written = store_workflows(namespace.environment_id, namespace, workflows) if workflows else []
    rows = {run_id_of(namespace.environment_id, one.temporal_run_id): one for one in readings if one.description}
    fresh = {one.run.id for one in written}
    if rows:
        schedules = (_schedule(run_id, reading, run_id in fresh) for run_id, reading in rows.items())
        sql.run("schedule_executions", ids=list(rows), rows=as_json(schedules))
    if parents := [one.run.parent_id for one in written if one.is_closed and one.run.parent_id]:
        hurry(*parents)
    # These were ended here for want of Temporal, which has them after all. Only their real end can correct that.
    if passed_over := {run_id_of(namespace.environment_id, one.temporal_run_id) for one in workflows} - fresh:
        ended = Execution.objects.filter(run__in=passed_over, run__ended_at__isnull=False)
        ended.update(due_at=None, checked_at=None, is_listed_closed=F("is_closed"))


def save_failure(run_id: str, error: str) -> None:
    """It is tried again after a second, then two, and so on up to about an hour."""
    wait = Value(timedelta(seconds=1)) * Cast(Power(2, Least("failures", 12)), IntegerField())
    Execution.objects.filter(run=run_id, is_closed=False).update(
        failures=F("failures") + 1, error=error, due_at=Now() + wait, checked_at=None
    )


@transaction.atomic
def save_loss(run_id: str) -> None:
    """Its retention passed, or it was deleted. The copy stays, but would otherwise count as open for ever."""
    now = timezone.now()
    open_run = Run.objects.filter(id=run_id).open()
    if open_run.update(
        status=Status.CANCELLED, ended_at=now, incomplete=True, cancel_reason=LOST, external_status=None
    ):
        Attempt.objects.filter(run=run_id, status__in=OPEN_STATUSES).update(status=Status.CANCELLED)
    executions = Execution.objects.filter(run=run_id)
    executions.update(due_at=None, checked_at=None, failures=0, error="", is_backfill=False)


def _schedule(run_id: str, reading: Reading, is_written: bool) -> dict[str, object]:
    description, moved_at = reading.description, None
    assert description
    if is_written and reading.history:
        times = [reading.history.events[-1].event_time]
        for activity in description.pending_activities:
            times += [activity.last_started_time, activity.last_attempt_complete_time]
        moved_at = min(max(map(moment, times)), timezone.now())
    is_busy = description.HasField("pending_workflow_task") or description.pending_activities
    return {
        "run_id": run_id,
        "state": reading.state if is_written else None,
        "moved_at": moved_at,
        "share": _BUSY_SHARE if is_busy else _IDLE_SHARE,
        "seconds": max(_LEAST_SECONDS, description.workflow_execution_info.history_length / _EVENTS_PER_SECOND),
    }
