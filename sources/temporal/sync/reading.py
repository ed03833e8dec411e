"""Asking Temporal about one execution."""

from collections.abc import Awaitable, Callable
from hashlib import blake2b
from typing import NamedTuple

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.history.v1 import History
from temporalio.api.workflowservice.v1 import (
    DescribeWorkflowExecutionRequest,
    DescribeWorkflowExecutionResponse,
    GetWorkflowExecutionHistoryRequest,
)
from temporalio.client import Client

Pace = Callable[[], Awaitable[None]]


class Reading(NamedTuple):
    workflow_id: str
    temporal_run_id: str
    description: DescribeWorkflowExecutionResponse | None
    history: History | None  # None if nothing has changed
    state: str = ""


async def _at_once() -> None:
    pass


async def read(
    client: Client,
    workflow_id: str,
    temporal_run_id: str,
    state: str = "",
    is_closed: bool = False,
    pace: Pace = _at_once,
) -> Reading:
    """`state` is that of the last reading. The description comes first, so a change in between is noticed next time."""
    execution = WorkflowExecution(workflow_id=workflow_id, run_id=temporal_run_id)
    service, description, new_state = client.workflow_service, None, ""
    if not is_closed:
        await pace()
        question = DescribeWorkflowExecutionRequest(namespace=client.namespace, execution=execution)
        description = await service.describe_workflow_execution(question, retry=True)
        if (new_state := _state(description)) == state:
            return Reading(workflow_id, temporal_run_id, description, None, state)
    history, request = History(), GetWorkflowExecutionHistoryRequest(namespace=client.namespace, execution=execution)
    while True:
        await pace()
        page = await service.get_workflow_execution_history(request, retry=True)
        history.MergeFrom(page.history)
        if not page.next_page_token:
            return Reading(workflow_id, temporal_run_id, description, history, new_state)
        request.next_page_token = page.next_page_token


def _state(description: DescribeWorkflowExecutionResponse) -> str:
    """Retries add nothing to a history. The count of transitions would show them, but every heartbeat too."""
    info, task = description.workflow_execution_info, description.pending_workflow_task
    facts = (
        (info.status, info.history_length, task.attempt),
        sorted((one.activity_id, one.attempt, one.state, one.paused) for one in description.pending_activities),
        sorted((one.scheduled_event_id, one.attempt, one.state) for one in description.pending_nexus_operations),
    )
    return blake2b(repr(facts).encode(), digest_size=8).hexdigest()
