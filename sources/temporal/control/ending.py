"""Cancelling, which asks the workflow's code to stop, and terminating, which does not ask."""

from collections.abc import Sequence
from functools import partial

from temporalio.api.workflowservice.v1 import RequestCancelWorkflowExecutionRequest, TerminateWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from runs.actions.many import why_ended
from runs.control import Refused, Target
from runs.models import Run
from sources.temporal.control.asking import (
    NOT_LIVE,
    Effect,
    Handle,
    act,
    act_once,
    load_handle,
    load_handles,
    look_again,
)


def cancel_workflows(runs: Sequence[Target], reason: str) -> dict[str, Refused]:
    handles = load_handles([run.id for run in runs])
    answers = act({run_id: (one.namespace, partial(_cancel, one, reason)) for run_id, one in handles.items()})
    refused = {run.id: Refused(NOT_LIVE) for run in runs if run.id not in handles}
    # Temporal takes a request for a run that has just ended without a word.
    unasked = Run.objects.among(handles).filter(execution__cancel_requested=False).values_list("id", "status")
    refused |= {run_id: Refused(why) for run_id, status in unasked if (why := why_ended(status))}
    return refused | {run_id: answer for run_id, answer in answers.items() if isinstance(answer, Refused)}


def terminate_workflow(run_id: str, reason: str) -> None:
    handle = load_handle(run_id)
    act_once(handle.namespace, partial(_terminate, handle, reason))


async def _cancel(handle: Handle, reason: str, client: Client) -> Effect:
    request = RequestCancelWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_execution=handle.execution,
        reason=reason,
        request_id=handle.run_id,
        identity=client.identity,
    )
    await client.workflow_service.request_cancel_workflow_execution(request, retry=True)
    return Effect(handle.run_id, await look_again(client, handle))


async def _terminate(handle: Handle, reason: str, client: Client) -> Effect:
    request = TerminateWorkflowExecutionRequest(
        namespace=client.namespace, workflow_execution=handle.execution, reason=reason, identity=client.identity
    )
    try:
        await client.workflow_service.terminate_workflow_execution(request, retry=True)
    except RPCError as error:
        # An earlier try, whose answer was lost, may be what ended it.
        readings = await look_again(client, handle) if error.status == RPCStatusCode.NOT_FOUND else []
        last_events = (one.history.events[-1] for one in readings if one.history)
        if not any(
            last.workflow_execution_terminated_event_attributes.identity == client.identity for last in last_events
        ):
            raise
    return Effect(handle.run_id, await look_again(client, handle))
