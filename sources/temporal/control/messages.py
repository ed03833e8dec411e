"""Signals and queries, and the names by which a workflow takes them."""

from functools import partial
from typing import NamedTuple

from google.protobuf import json_format
from temporalio.api.common.v1 import Payloads
from temporalio.api.query.v1 import WorkflowQuery
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.api.workflowservice.v1 import QueryWorkflowRequest, SignalWorkflowExecutionRequest
from temporalio.client import Client

from runs.control import Refused
from sources.temporal.client import TemporalError, call
from sources.temporal.control.arguments import read_arguments
from sources.temporal.control.asking import Effect, Handle, act_once, load_handle, look_again, refusal
from sources.temporal.history.payloads import values_text

_QUERY_SECONDS, _NAMES_SECONDS = 10, 2
_NO_ANSWER = "No answer came within {} seconds. A query needs a worker that polls the workflow's task queue."


class Handler(NamedTuple):
    name: str
    description: str


def send_signal(run_id: str, name: str, arguments: str, request_id: str) -> None:
    """Temporal delivers one signal for each `request_id`."""
    handle = load_handle(run_id)
    act_once(handle.namespace, partial(_signal, handle, name, read_arguments(arguments), request_id))


def ask_query(run_id: str, name: str, arguments: str, seconds: int = _QUERY_SECONDS) -> str:
    """The answer as JSON."""
    handle = load_handle(run_id)
    try:
        return call(handle.namespace, partial(_query, handle, name, read_arguments(arguments)), seconds)
    except TemporalError as error:
        raise (Refused(_NO_ANSWER.format(seconds)) if error.code == "DEADLINE_EXCEEDED" else refusal(error)) from None


def list_handlers(run_id: str, kind: str) -> list[Handler]:
    """`kind` is "signal" or "query". Only a worker knows them."""
    text = ask_query(run_id, "__temporal_workflow_metadata", "", _NAMES_SECONDS)
    try:
        definition = json_format.Parse(text, WorkflowMetadata(), ignore_unknown_fields=True).definition
    except json_format.ParseError:
        raise Refused("Its worker's answer is encoded.") from None
    offered = getattr(definition, f"{kind}_definitions")
    return [Handler(one.name, one.description) for one in offered if one.name and not one.name.startswith("__")]


async def _signal(handle: Handle, name: str, arguments: Payloads, request_id: str, client: Client) -> Effect:
    request = SignalWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_execution=handle.execution,
        signal_name=name,
        input=arguments,
        request_id=request_id,
        identity=client.identity,
    )
    await client.workflow_service.signal_workflow_execution(request, retry=True)
    return Effect(handle.run_id, await look_again(client, handle))


async def _query(handle: Handle, name: str, arguments: Payloads, client: Client) -> str:
    query = WorkflowQuery(query_type=name, query_args=arguments)
    request = QueryWorkflowRequest(namespace=client.namespace, execution=handle.execution, query=query)
    answer = await client.workflow_service.query_workflow(request, retry=True)
    if answer.HasField("query_rejected"):
        raise Refused("Temporal takes no queries for this run as it stands.")
    return values_text(answer.query_result.payloads) or "null"
