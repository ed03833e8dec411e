"""The steps that a history records. Each is keyed by the id of the event that opened it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
from temporalio.api import enums
from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import HistoryEvent

from events import payloads
from runs.models import OPEN_STATUSES, Attempt, Status
from runs.usage import usage_of
from sources.rows import AttemptRow
from sources.temporal.history.events import after, in_words, milliseconds, moment, unpack
from sources.temporal.history.failures import set_failure
from sources.temporal.history.payloads import payload_text, payload_value, values_text
from sources.temporal.ids import run_id_of

Kind = Attempt.Kind

UNNUMBERED = 0  # the history does not say which attempt this was
_LOCAL_ACTIVITY_MARKERS = ("core_local_activity", "LocalActivity")
_EXECUTING = (Kind.ACTIVITY, Kind.NEXUS, Kind.UPDATE, Kind.FUNCTION)

# For each closing event: the attribute that names the opening one, and how the step went.
_CLOSINGS = {
    "timer_fired": ("started_event_id", Status.COMPLETED),
    "timer_canceled": ("started_event_id", Status.CANCELLED),
    "external_workflow_execution_signaled": ("initiated_event_id", Status.COMPLETED),
    "external_workflow_execution_cancel_requested": ("initiated_event_id", Status.COMPLETED),
    "signal_external_workflow_execution_failed": ("initiated_event_id", Status.FAILED),
    "request_cancel_external_workflow_execution_failed": ("initiated_event_id", Status.FAILED),
    "start_child_workflow_execution_failed": ("initiated_event_id", Status.FAILED),
    "child_workflow_execution_terminated": ("initiated_event_id", Status.CANCELLED),
    **{
        f"{subject}_{word}": (opening, status)
        for subject, opening in {
            "activity_task": "scheduled_event_id",
            "nexus_operation": "scheduled_event_id",
            "child_workflow_execution": "initiated_event_id",
        }.items()
        for word, status in {
            "completed": Status.COMPLETED,
            "failed": Status.FAILED,
            "timed_out": Status.FAILED,
            "canceled": Status.CANCELLED,
        }.items()
    },
}
# These fail with a cause and no failure.
_REFUSALS = {
    "signal_external_workflow_execution_failed": enums.v1.SignalExternalWorkflowExecutionFailedCause,
    "request_cancel_external_workflow_execution_failed": enums.v1.CancelExternalWorkflowExecutionFailedCause,
    "start_child_workflow_execution_failed": enums.v1.StartChildWorkflowExecutionFailedCause,
}


@dataclass(slots=True)
class Step:
    latest: AttemptRow
    facts: dict[str, Any]  # the latest attempt's attributes
    earlier: list[AttemptRow] = field(default_factory=list)  # those of which a time is known
    last_failure: Failure | None = None  # of the attempt before the latest

    @property
    def is_open(self) -> bool:
        return self.latest.status in OPEN_STATUSES

    def end(self, status: str, at: datetime) -> None:
        row = self.latest
        row.status, row.ended_at = status, at
        if row.started_at and row.kind in _EXECUTING:
            row.duration_ms = milliseconds(row.started_at, at)


class Steps:
    """Give it a run's events in order. A method named `_on_<type>` reads each type that opens or moves a step."""

    def __init__(self, environment_id: int, function_id: int, run_id: str) -> None:
        self._scope: dict[str, Any] = {"environment_id": environment_id, "function_id": function_id, "run_id": run_id}
        self._updates: dict[str, Step] = {}
        self._admitted: dict[str, Any] = {}
        self.by_event: dict[int, Step] = {}

    def read(self, event: HistoryEvent, name: str, said: Any) -> None:
        if name in _CLOSINGS:
            opening, status = _CLOSINGS[name]
            if step := self.by_event.get(getattr(said, opening)):
                self._close(step, status, event, name, said)
        elif read := getattr(self, f"_on_{name}", None):
            read(event, said)

    def open(self, event: HistoryEvent, kind: str, name: str, status: str, input: str | None, **facts: Any) -> Step:
        row = AttemptRow(**self._scope, step_key=str(event.event_id), kind=kind, name=name, status=status, input=input)
        row.queued_at = moment(event.event_time)
        row.started_at = None if status == Status.QUEUED else row.queued_at
        facts["reset_event_id"] = getattr(unpack(event)[1], "workflow_task_completed_event_id", 0)
        facts["summary"] = _summary(event)
        step = self.by_event[event.event_id] = Step(row, {key: value for key, value in facts.items() if value})
        return step

    def _close(self, step: Step, status: str, event: HistoryEvent, name: str, said: Any) -> None:
        row = step.latest
        step.end(status, moment(event.event_time))
        if name in _REFUSALS:
            row.set_error(in_words(_REFUSALS[name], said.cause), f"Temporal refused: {name.replace('_', ' ')}.")
        elif name == "child_workflow_execution_timed_out":
            row.set_error("TimeoutError", "The child workflow timed out.")
        elif status == Status.FAILED:
            set_failure(row, said.failure)
        elif name == "nexus_operation_completed":
            _set_output(row, payload_text(said.result) if said.HasField("result") else None)
        elif name.endswith("_completed"):
            _set_output(row, values_text(said.result.payloads))
        if name.startswith("child_"):  # after a retry or a continue-as-new, the run that gave the result
            self._on_child_workflow_execution_started(event, said)

    def _on_activity_task_scheduled(self, event: HistoryEvent, said: Any) -> None:
        facts = {"activity_id": said.activity_id, "task_queue": said.task_queue.name}
        facts["maximum_attempts"] = said.retry_policy.maximum_attempts
        arguments = values_text(said.input.payloads)
        step = self.open(event, Kind.ACTIVITY, said.activity_type.name, Status.QUEUED, arguments, **facts)
        step.latest.number = UNNUMBERED

    def _on_activity_task_started(self, event: HistoryEvent, said: Any) -> None:
        if step := self.by_event.get(said.scheduled_event_id):
            begin_attempt(step, max(said.attempt, 1), None, moment(event.event_time))
            step.last_failure = said.last_failure if said.HasField("last_failure") else None
            step.facts |= {"worker": said.identity} if said.identity else {}

    def _on_marker_recorded(self, event: HistoryEvent, said: Any) -> None:
        if said.marker_name not in _LOCAL_ACTIVITY_MARKERS:
            return
        details = {key: value.payloads for key, value in said.details.items() if value.payloads}
        # Java gives each fact a key of its own, and the other SDKs put them all under "data".
        about = {key: payload_value(details[key][0]) for key in ("type", "data") if key in details}
        about |= about["data"] if isinstance(about.get("data"), dict) else {}
        name = about.get("activity_type") or about.get("ActivityType") or about.get("type") or "Local activity"
        number = about.get("attempt") or about.get("Attempt")
        step = self.open(event, Kind.LOCAL_ACTIVITY, str(name), Status.RUNNING, values_text(details.get("input", ())))
        step.latest.number = number if isinstance(number, int) and 0 < number < 2**31 else 1
        step.end(Status.FAILED if said.HasField("failure") else Status.COMPLETED, moment(event.event_time))
        if said.HasField("failure"):
            set_failure(step.latest, said.failure)
        else:
            _set_output(step.latest, values_text(details.get("result", ())))

    def _on_timer_started(self, event: HistoryEvent, said: Any) -> None:
        step = self.open(event, Kind.SLEEP, _summary(event) or "Timer", Status.SLEEPING, None, timer_id=said.timer_id)
        step.latest.wake_at = after(moment(event.event_time), said.start_to_fire_timeout)

    def _on_workflow_execution_signaled(self, event: HistoryEvent, said: Any) -> None:
        sender = said.external_workflow_execution.workflow_id or said.identity
        arguments = values_text(said.input.payloads)
        step = self.open(event, Kind.SIGNAL_RECEIVED, said.signal_name, Status.RUNNING, arguments, sender=sender)
        step.end(Status.COMPLETED, moment(event.event_time))

    def _on_signal_external_workflow_execution_initiated(self, event: HistoryEvent, said: Any) -> None:
        target, arguments = said.workflow_execution.workflow_id, values_text(said.input.payloads)
        self.open(event, Kind.SIGNAL_SENT, said.signal_name, Status.RUNNING, arguments, workflow_id=target)

    def _on_request_cancel_external_workflow_execution_initiated(self, event: HistoryEvent, said: Any) -> None:
        target = said.workflow_execution.workflow_id
        self.open(event, Kind.CANCEL_SENT, "Cancel a workflow", Status.RUNNING, None, workflow_id=target)

    def _on_start_child_workflow_execution_initiated(self, event: HistoryEvent, said: Any) -> None:
        name, arguments = said.workflow_type.name, msgspec.Raw(values_text(said.input.payloads) or "null")
        asked = payloads.encode({"function": name, "workflow_id": said.workflow_id, "input": arguments})
        self.open(event, Kind.INVOKE, name, Status.WAITING, asked, task_queue=said.task_queue.name)

    def _on_child_workflow_execution_started(self, _event: HistoryEvent, said: Any) -> None:
        if (step := self.by_event.get(said.initiated_event_id)) and said.workflow_execution.run_id:
            step.latest.child_run_id = run_id_of(step.latest.environment_id, said.workflow_execution.run_id)

    def _on_workflow_execution_update_admitted(self, _event: HistoryEvent, said: Any) -> None:
        self._admitted[said.request.meta.update_id] = said.request

    def _on_workflow_execution_update_accepted(self, event: HistoryEvent, said: Any) -> None:
        update_id = said.accepted_request.meta.update_id or said.protocol_instance_id
        asked = self._admitted.get(update_id, said.accepted_request).input  # the request is recorded only once
        name, arguments = asked.name or "Update", values_text(asked.args.payloads)
        self._updates[update_id] = self.open(event, Kind.UPDATE, name, Status.RUNNING, arguments, update_id=update_id)

    def _on_workflow_execution_update_completed(self, event: HistoryEvent, said: Any) -> None:
        if step := self._updates.get(said.meta.update_id):
            has_failed = said.outcome.HasField("failure")
            step.end(Status.FAILED if has_failed else Status.COMPLETED, moment(event.event_time))
            if has_failed:
                set_failure(step.latest, said.outcome.failure)
            else:
                _set_output(step.latest, values_text(said.outcome.success.payloads))

    def _on_nexus_operation_scheduled(self, event: HistoryEvent, said: Any) -> None:
        name, argument = (
            f"{said.service}.{said.operation}",
            payload_text(said.input) if said.HasField("input") else None,
        )
        step = self.open(event, Kind.NEXUS, name, Status.RUNNING, argument, endpoint=said.endpoint)
        step.latest.number = UNNUMBERED

    def _on_nexus_operation_started(self, event: HistoryEvent, said: Any) -> None:
        """The handler has taken it on, usually by starting a workflow."""
        if step := self.by_event.get(said.scheduled_event_id):
            step.latest.status = Status.WAITING
            for run_id in filter(None, (link.workflow_event.run_id for link in event.links)):
                step.latest.child_run_id = run_id_of(step.latest.environment_id, run_id)


def begin_attempt(step: Step, number: int, queued_at: datetime | None, started_at: datetime | None) -> None:
    """The opening event's time belongs to the first attempt only."""
    row = step.latest
    if number > 1 and row.queued_at:
        step.facts["first_scheduled_at"], row.queued_at = row.queued_at, queued_at
    row.number, row.status, row.started_at = number, Status.RUNNING, started_at


def _set_output(row: AttemptRow, output: str | None) -> None:
    row.output = output
    if row.kind in (Kind.ACTIVITY, Kind.LOCAL_ACTIVITY):  # any other only passes on what was used elsewhere
        row.model, row.input_tokens, row.output_tokens, row.reply_id = usage_of(output)


def _summary(event: HistoryEvent) -> str | None:
    summary = payload_value(event.user_metadata.summary) if event.HasField("user_metadata") else None
    return summary if isinstance(summary, str) else None
