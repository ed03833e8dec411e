"""Reading single events."""

from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from temporalio.api.enums.v1 import WorkflowTaskFailedCause
from temporalio.api.history.v1 import HistoryEvent

from ui.periods import LATEST

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def unpack(event: HistoryEvent) -> tuple[str, Any]:
    """Its type, such as "timer_fired", and its attributes. One that this SDK does not know has neither."""
    field = event.WhichOneof("attributes")
    return (field.removesuffix("_event_attributes"), getattr(event, field)) if field else ("", None)


def is_reset(event: HistoryEvent) -> bool:
    cause = event.workflow_task_failed_event_attributes.cause
    return cause == WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW


def moment(time: Timestamp) -> datetime:
    return _EPOCH + timedelta(seconds=time.seconds, microseconds=time.nanos // 1_000)


def known(time: Timestamp) -> datetime | None:
    return moment(time) if time.seconds > 0 else None


def after(start: datetime, wait: Duration) -> datetime:
    return start + min(max(wait.ToTimedelta(), timedelta()), LATEST - start)


def milliseconds(since: datetime, until: datetime) -> float:
    return max(0.0, (until - since) / timedelta(milliseconds=1))


def in_words(enum: Any, value: int) -> str:
    """As Temporal's own tools once spelt it: "NonDeterministicError"."""
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    name = enum.Name(value) if value in enum.values() else "UNKNOWN"
    return str(name.removeprefix(prefix).title().replace("_", ""))
