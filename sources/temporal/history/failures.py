"""Temporal's chains of failures as errors."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from temporalio.api.enums.v1 import TimeoutType
from temporalio.api.failure.v1 import Failure

from sources.rows import ExecutionRow
from sources.temporal.history.events import in_words
from sources.temporal.history.payloads import payload_text, payload_value, values_text

_MOST_LINKS = 30
_NAMES = {
    "application_failure_info": "ApplicationError",
    "timeout_failure_info": "TimeoutError",
    "canceled_failure_info": "CancelledError",
    "terminated_failure_info": "TerminatedError",
    "server_failure_info": "ServerError",
    "reset_workflow_failure_info": "ResetError",
    "activity_failure_info": "ActivityError",
    "child_workflow_execution_failure_info": "ChildWorkflowError",
    "nexus_operation_execution_failure_info": "NexusOperationError",
    "nexus_handler_failure_info": "NexusHandlerError",
}


def set_failure(row: ExecutionRow, failure: Failure, code: str | None = None) -> None:
    """The headline is the outermost error that the application raised, else the innermost. The rest only wrap it."""
    links = list(islice(_links(failure), _MOST_LINKS))
    raised = (place for place, link in enumerate(links) if link.HasField("application_failure_info"))
    headline = next(raised, len(links) - 1)
    error: dict[str, Any] = {}
    for link in reversed(links[headline:]):
        error = _described(link) | ({"cause": error} if error else {})
    timeouts = (link.timeout_failure_info for link in links[:headline] if link.HasField("timeout_failure_info"))
    code = next((f"{in_words(TimeoutType, one.timeout_type)} timeout" for one in timeouts), code)
    row.set_error(**error, code=code, wrapped_in=[_described(link) for link in links[:headline]] or None)


def blamed_key(failure: Failure) -> str | None:
    """The step that the outermost wrapper names. Those further in may belong to a child."""
    for link in _links(failure):
        event_id = (
            link.activity_failure_info.scheduled_event_id
            or link.child_workflow_execution_failure_info.initiated_event_id
            or link.nexus_operation_execution_failure_info.scheduled_event_id
        )
        if event_id:
            return str(event_id)
    return None


def _links(failure: Failure) -> Iterator[Failure]:
    yield failure
    while failure.HasField("cause"):
        yield (failure := failure.cause)


def _described(link: Failure) -> dict[str, Any]:
    message, stack = link.message, link.stack_trace
    if link.HasField("encoded_attributes"):
        moved = payload_value(link.encoded_attributes)
        if isinstance(moved, dict):
            message, stack = str(moved.get("message", message)), str(moved.get("stack_trace", ""))
        else:
            stack = payload_text(link.encoded_attributes)
    raised = link.application_failure_info
    details = values_text(raised.details.payloads)
    return {
        "name": raised.type or _NAMES.get(link.WhichOneof("failure_info") or "", "Error"),
        "message": message,
        **({"stack": stack} if stack else {}),
        **({"details": msgspec.Raw(details)} if details else {}),
    }
