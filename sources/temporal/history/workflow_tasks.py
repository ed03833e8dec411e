"""When the workflow's own code ran. A bug in it does not fail the run: Temporal tries it again for ever."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace
from temporalio.api.enums.v1 import TimeoutType, WorkflowTaskFailedCause
from temporalio.api.history.v1 import HistoryEvent

from runs.models import Attempt, Status
from sources.temporal.history.events import in_words, is_reset, moment
from sources.temporal.history.failures import set_failure
from sources.temporal.history.steps import Step, Steps

# Temporal's own reasons for starting a task over, which say nothing about the code.
_HARMLESS = (
    *("UnhandledCommand", "UnhandledUpdate", "ResetStickyTaskQueue", "ForceCloseCommand", "FailoverCloseCommand"),
    "WorkflowPauseRequestedBeforeTaskStarted",
)


class WorkflowTasks:
    """Tasks that succeed are no steps. A series of failures is one, which the task that gets through completes."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._number = 1
        self._queued_at: datetime | None = None
        self._started_at: datetime | None = None
        self.first_started_at: datetime | None = None
        self.spans: list[tuple[datetime, datetime]] = []
        self.crash: Step | None = None

    @property
    def is_pending(self) -> bool:
        return self._queued_at is not None

    def read(self, event: HistoryEvent, name: str, said: Any) -> None:
        at = moment(event.event_time)
        if name == "workflow_task_scheduled":
            self._number, self._queued_at, self._started_at = said.attempt, at, None
            return
        if name == "workflow_task_started":
            self._started_at, self.first_started_at = at, self.first_started_at or at
            return
        if is_reset(event):
            self.abandon()
            self.first_started_at, self.spans = None, []
        elif name == "workflow_task_completed":
            self.spans.append((self._started_at or at, at))
            if self.crash:
                self._attempt(event, Status.COMPLETED)
                self.crash = None
        elif name == "workflow_task_timed_out":
            if said.timeout_type == TimeoutType.TIMEOUT_TYPE_START_TO_CLOSE:
                late = "The worker did not finish running the workflow's code in time."
                self._attempt(event, Status.RETRYING).latest.set_error("TimeoutError", late)
        elif (cause := in_words(WorkflowTaskFailedCause, said.cause)) not in _HARMLESS:
            set_failure(self._attempt(event, Status.RETRYING).latest, said.failure, cause)
        self._queued_at = self._started_at = None

    def abandon(self) -> None:
        """No later task will follow, so the last failure is final."""
        if self.crash:
            self.crash.latest.status, self.crash = Status.FAILED, None

    def _attempt(self, event: HistoryEvent, status: str) -> Step:
        if step := self.crash:
            failed = step.latest
            failed.status = Status.FAILED
            step.earlier.append(failed)
            number = max(self._number, failed.number + 1)
            step.latest = replace(failed, number=number, error=None, error_type=None, error_message=None)
        else:
            step = self.crash = self._steps.open(event, Attempt.Kind.FUNCTION, "Workflow code", status, None)
        step.latest.queued_at, step.latest.started_at = self._queued_at, self._started_at
        step.end(status, moment(event.event_time))
        return step
