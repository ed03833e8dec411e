"""From a history, and a description while it is open, to a run with its attempts and its input. It does no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import ContinueAsNewInitiator
from temporalio.api.history.v1 import History, HistoryEvent
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionResponse

from runs.models import OPEN_STATUSES, STATUS_PRECEDENCE, Attempt, Source, Status
from runs.waterfall.timings import length, merge
from sources.ids import derived_id
from sources.problems import Unreadable
from sources.rows import AttemptRow, EventRow, RunRow
from sources.temporal.history.attempts import add_pending, attempts_of
from sources.temporal.history.events import after, is_reset, milliseconds, moment, unpack
from sources.temporal.history.failures import blamed_key, set_failure
from sources.temporal.history.payloads import fields_text, input_text, values_text
from sources.temporal.history.steps import Step, Steps
from sources.temporal.history.workflow_tasks import WorkflowTasks
from sources.temporal.ids import replayed_by, run_id_of
from sources.temporal.models import Execution

Origin = Execution.Origin

_ENDINGS = {
    "workflow_execution_completed": (Status.COMPLETED, "Completed"),
    "workflow_execution_continued_as_new": (Status.COMPLETED, "ContinuedAsNew"),
    "workflow_execution_failed": (Status.FAILED, "Failed"),
    "workflow_execution_timed_out": (Status.FAILED, "TimedOut"),
    "workflow_execution_canceled": (Status.CANCELLED, "Canceled"),
    "workflow_execution_terminated": (Status.CANCELLED, "Terminated"),
}
_ORIGINS = {
    ContinueAsNewInitiator.CONTINUE_AS_NEW_INITIATOR_RETRY: Origin.RETRY,
    ContinueAsNewInitiator.CONTINUE_AS_NEW_INITIATOR_CRON_SCHEDULE: Origin.SCHEDULED,
}
_DOING_OVER = (Origin.RETRY, Origin.RESET, Origin.REPLAY)  # the ledger counts these as replays


class Workflow(NamedTuple):
    """One execution, as Temporal or a file gave it."""

    workflow_id: str
    temporal_run_id: str
    history: History
    description: DescribeWorkflowExecutionResponse | None = None
    is_from_file: bool = False

    @property
    def start(self) -> Any:
        if not self.history.events or unpack(self.history.events[0])[0] != "workflow_execution_started":
            raise Unreadable("The history does not begin with a WorkflowExecutionStarted event.")
        return self.history.events[0].workflow_execution_started_event_attributes

    @property
    def type_name(self) -> str:
        return self.start.workflow_type.name or "Unnamed workflow"


@dataclass
class Mapped:
    run: RunRow
    event: EventRow
    attempts: list[AttemptRow]
    origin: str | None = None
    previous_id: str | None = None
    next_id: str | None = None
    cancel_requested: bool = False
    wake_at: datetime | None = None  # when it will next move by itself

    @property
    def is_closed(self) -> bool:
        return self.run.status not in OPEN_STATUSES


def map_workflow(workflow: Workflow, environment_id: int, function_id: int, seen: Mapping[str, AttemptRow]) -> Mapped:
    """`seen` is the latest stored attempt of each step. The run's `original_id` is left to the caller."""
    return _Mapper(workflow, environment_id, function_id).map(seen)


class _Mapper:
    def __init__(self, workflow: Workflow, environment_id: int, function_id: int) -> None:
        self._workflow, self._start = workflow, workflow.start
        began_at = moment(workflow.history.events[0].event_time)
        run_id = run_id_of(environment_id, workflow.temporal_run_id)
        event_id = derived_id(environment_id, "temporal input", workflow.temporal_run_id)
        self._run = RunRow(
            id=run_id,
            environment_id=environment_id,
            function_id=function_id,
            source=Source.TEMPORAL,
            status=Status.RUNNING,
            queued_at=began_at,
            event_id=event_id,
            external_id=workflow.temporal_run_id,
            external_status="Running",
        )
        event = EventRow(
            id=event_id,
            environment_id=environment_id,
            name=workflow.type_name,
            received_at=began_at,
            payload=input_text(self._start.input.payloads),
            external_id=workflow.workflow_id,
        )
        self._mapped = Mapped(self._run, event, [])
        self._steps = Steps(environment_id, function_id, run_id)
        self._tasks = WorkflowTasks(self._steps)
        self._memo: dict[str, Payload] = dict(self._start.memo.fields)
        self._search_attributes: dict[str, Payload] = dict(self._start.search_attributes.indexed_fields)
        self._cancel_cause = ""

    def map(self, seen: Mapping[str, AttemptRow]) -> Mapped:
        run, mapped = self._run, self._mapped
        self._begin()
        for event in self._workflow.history.events:
            self._read(event)
        run.started_at = self._tasks.first_started_at
        steps = list(self._steps.by_event.values())
        if run.ended_at:
            self._tasks.abandon()
            for step in filter(lambda step: step.is_open, steps):
                step.end(Status.CANCELLED, run.ended_at)
            timed_from = run.queued_at if self._workflow.is_from_file else run.started_at
            run.duration_ms = milliseconds(timed_from, run.ended_at) if timed_from else None
            run.active_ms = self._active_ms(steps)
        else:
            self._describe_open(steps)
        if mapped.origin in _DOING_OVER:
            run.replay_of_id = mapped.previous_id
        mapped.event.received_at, run.attributes = run.queued_at, self._attributes()
        mapped.attempts = [row for step in steps for row in attempts_of(step, seen.get(step.latest.step_key))]
        return mapped

    def _begin(self) -> None:
        start, run = self._start, self._run
        run.parent_id = self._id_of(start.parent_workflow_execution.run_id)
        if start.first_workflow_task_backoff.ToNanoseconds() > 0:
            run.scheduled_at = after(run.queued_at, start.first_workflow_task_backoff)
        if start.continued_execution_run_id:
            self._comes_from(_ORIGINS.get(start.initiator, Origin.CONTINUED), start.continued_execution_run_id)
        elif replayed := replayed_by(start.identity):
            self._comes_from(Origin.REPLAY, replayed[0])
            run.is_edited = replayed[1]

    def _read(self, event: HistoryEvent) -> None:
        name, said = unpack(event)
        if name.startswith("workflow_task_"):
            self._tasks.read(event, name, said)
            if is_reset(event):
                self._reset(moment(event.event_time), said.base_run_id)
        elif name in _ENDINGS:
            self._end(moment(event.event_time), name, said)
        elif name == "workflow_execution_cancel_requested":
            self._mapped.cancel_requested, self._cancel_cause = True, said.cause or "Cancelled in Temporal."
        elif name in ("workflow_execution_paused", "workflow_execution_unpaused"):
            self._run.external_status = "Paused" if name.endswith("_paused") else "Running"
        elif name == "workflow_properties_modified":
            self._memo.update(said.upserted_memo.fields)
        elif name == "upsert_workflow_search_attributes":
            self._search_attributes.update(said.search_attributes.indexed_fields)
        else:
            self._steps.read(event, name, said)

    def _reset(self, at: datetime, base_run_id: str) -> None:
        """The events so far are copies. A step that they closed executed in the base run, and counts only there."""
        self._comes_from(Origin.RESET, base_run_id)
        run = self._run
        run.scheduled_at, run.is_edited = None, False
        if not self._workflow.is_from_file:  # Temporal lists it from the reset, and a file is timed by its events
            run.queued_at = at
        for position, step in enumerate(self._steps.by_event.values()):
            row = step.latest
            if step.is_open:
                row.queued_at, row.started_at = at, row.started_at and at
            elif row.kept_from_id is None:
                row.kept_from_id, row.position, step.earlier = self._id_of(base_run_id), position, []
                row.queued_at = row.started_at = row.ended_at = row.wake_at = row.duration_ms = None
                row.model = row.input_tokens = row.output_tokens = row.reply_id = None

    def _end(self, at: datetime, name: str, said: Any) -> None:
        run = self._run
        (run.status, run.external_status), run.ended_at = _ENDINGS[name], at
        self._mapped.next_id = self._id_of(getattr(said, "new_execution_run_id", ""))
        match run.external_status:
            case "Completed":
                run.output = values_text(said.result.payloads)
            # Old servers recorded a failure that they retried as a continue-as-new.
            case "Failed" | "ContinuedAsNew" if said.HasField("failure"):
                run.status = Status.FAILED
                set_failure(run, said.failure)
                self._blame(blamed_key(said.failure))
            case "TimedOut":
                run.set_error("TimeoutError", "The workflow timed out.")
            case "Canceled":
                run.cancel_reason = self._cancel_cause or "Cancelled in Temporal."
            case "Terminated":
                run.cancel_reason = f"Terminated: {said.reason}" if said.reason else "Terminated in Temporal."

    def _blame(self, key: str | None) -> None:
        """A local activity has no event to be named by, so it is known by its error."""
        run = self._run
        failed = [step.latest for step in self._steps.by_event.values() if step.latest.status != Status.COMPLETED]
        named = (row for row in failed if row.step_key == key)
        alike = (row for row in failed[::-1] if row.error and row.error_message == run.error_message)
        if blamed := next(named, None) or next(alike, None):
            run.failed_step, run.failed_step_key = blamed.name, blamed.step_key

    def _describe_open(self, steps: Sequence[Step]) -> None:
        run, tasks, description = self._run, self._tasks, self._workflow.description
        run.incomplete, run.cancel_reason = self._workflow.is_from_file, self._cancel_cause or None
        if description:
            add_pending(self._steps.by_event, description)
            if tasks.crash:
                tasks.crash.facts["workflow_task_attempt"] = description.pending_workflow_task.attempt
        # An update lasts as long as its handler, whose own steps say what that is doing.
        rows = [step.latest for step in steps if step.is_open and step.latest.kind != Attempt.Kind.UPDATE]
        statuses = {Status.RUNNING if row.status == Status.QUEUED else row.status for row in rows}
        if run.external_status == "Paused":
            run.status = Status.WAITING
        elif tasks.crash:
            run.status = Status.RETRYING
        elif run.started_at is None:
            run.status = Status.QUEUED
        elif not tasks.is_pending:  # with nothing open, only a signal or an update can move it
            run.status = next((status for status in STATUS_PRECEDENCE if status in statuses), Status.WAITING)
        wakings = [row.wake_at for row in rows] + [None if run.started_at else run.scheduled_at]
        self._mapped.wake_at = min(filter(None, wakings), default=None)

    def _active_ms(self, steps: Sequence[Step]) -> float | None:
        activities = (step.latest for step in steps if step.latest.kind == Attempt.Kind.ACTIVITY)
        spans = self._tasks.spans + [(row.started_at, row.ended_at) for row in activities if row.started_at]
        start = self._run.queued_at
        # A server's clock may have been set back between the two.
        ends = ((since, max(since, until or since)) for since, until in spans)
        offsets = ((milliseconds(start, since), milliseconds(start, until)) for since, until in ends)
        return length(merge(offsets)) if spans else None

    def _attributes(self) -> dict[str, Any]:
        start = self._start
        facts = {
            "workflow_id": self._workflow.workflow_id,
            "run_id": self._workflow.temporal_run_id,
            "task_queue": start.task_queue.name,
            "workflow_attempt": start.attempt > 1 and start.attempt,
            "cron_schedule": start.cron_schedule,
            "memo": self._memo and msgspec.Raw(fields_text(self._memo)),
            "search_attributes": self._search_attributes and msgspec.Raw(fields_text(self._search_attributes)),
        }
        return {name: value for name, value in facts.items() if value}

    def _comes_from(self, origin: str, temporal_run_id: str) -> None:
        self._mapped.origin, self._mapped.previous_id = origin, self._id_of(temporal_run_id)

    def _id_of(self, temporal_run_id: str) -> str | None:
        return run_id_of(self._run.environment_id, temporal_run_id) if temporal_run_id else None
