"""Starts workflows: new ones, and replays, which keep the workflow id by which the application knows them.

A start cannot be rolled back. So each first looks at the id's latest run, and takes that for its own if an earlier try
made it, though its answer was lost or its transaction never committed.
"""

import hashlib
from collections.abc import Sequence, Set
from functools import partial

from temporalio.api.common.v1 import WorkflowExecution, WorkflowType
from temporalio.api.enums.v1 import WorkflowExecutionStatus, WorkflowIdConflictPolicy
from temporalio.api.history.v1 import WorkflowExecutionStartedEventAttributes
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflow.v1 import WorkflowExecutionInfo
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryRequest, StartWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from runs.control import Refused, Target
from runs.models import Function, Run
from sources.temporal.control.arguments import read_input
from sources.temporal.control.asking import (
    NOT_LIVE,
    Effect,
    Handle,
    Work,
    act,
    act_once,
    describe,
    load_handle,
    load_handles,
    load_history,
    look_again,
)
from sources.temporal.ids import replay_identity, run_id_of
from sources.temporal.models import Namespace
from sources.temporal.sync.reading import read

ID_IS_OPEN = "A run with the same workflow id is open. Cancel it or let it end first."
_ID_IS_TAKEN = "A later run with the same workflow id is replayed, and only one can be open at a time."
_COPIED = ("workflow_type", "input", "retry_policy", "memo", "header", "priority")
_TIMEOUTS = ("workflow_execution_timeout", "workflow_run_timeout", "workflow_task_timeout")
_TEMPORALS_OWN_ATTRIBUTES = ("Temporal", "BuildIds", "BinaryChecksums")


def start_workflow(function: Function, payload: str, request_id: str, workflow_id: str, task_queue: str) -> str:
    """The new run's id."""
    request = StartWorkflowExecutionRequest(
        workflow_id=workflow_id or f"{function.key[:200]}-{request_id}",
        workflow_type=WorkflowType(name=function.key),
        task_queue=TaskQueue(name=task_queue),
        input=read_input(payload),
        identity=f"Stepwell, request {request_id}",
    )
    namespace = function.app.namespace
    return act_once(namespace, partial(_start, namespace, request, set(), None))


def replay_workflows(runs: Sequence[Target]) -> dict[str, str | Refused]:
    handles, refused = one_for_each_workflow(runs)
    seen = seen_replays(runs)
    works = {run_id: (handle.namespace, replay_work(handle, seen[run_id])) for run_id, handle in handles.items()}
    return act(works) | refused


def edit_workflow(run: Target, payload: str, ends_original: bool) -> str:
    handle = load_handle(run.id)
    request = _request_like(handle, is_edited=True)
    request.input.CopyFrom(read_input(payload, request.input.payloads))
    work = partial(_start, handle.namespace, request, seen_replays([run])[run.id], handle if ends_original else None)
    return act_once(handle.namespace, work)


def replay_work(handle: Handle, seen: Set[str]) -> Work[Effect]:
    return partial(_start, handle.namespace, _request_like(handle), seen, None)


def one_for_each_workflow(runs: Sequence[Target]) -> tuple[dict[str, Handle], dict[str, str | Refused]]:
    """Those that may start now, and why each of the others may not."""
    handles = load_handles([run.id for run in runs])
    by_age = [handles[run.id] for run in sorted(runs, key=lambda run: run.queued_at) if run.id in handles]
    chosen = {one.run_id: one for one in {(one.namespace.id, one.workflow_id): one for one in by_age}.values()}
    others = (run.id for run in runs if run.id not in chosen)
    return chosen, {run_id: Refused(_ID_IS_TAKEN if run_id in handles else NOT_LIVE) for run_id in others}


def seen_replays(runs: Sequence[Target]) -> dict[str, set[str]]:
    """For each run, Temporal's ids of itself and of the replays that whoever asks for another already knew of."""
    seen_at = {run.id: run.seen_at for run in runs}
    seen = {run_id: {own or ""} for run_id, own in Run.objects.among(seen_at).values_list("id", "external_id")}
    replays = Run.objects.among(seen_at, "replay_of").values_list("replay_of", "external_id", "queued_at")
    for run_id, temporal_run_id, queued_at in replays:
        if queued_at <= (seen_at[run_id] or queued_at):
            seen[run_id].add(temporal_run_id or "")
    return seen


def is_open(run: WorkflowExecutionInfo) -> bool:
    statuses = WorkflowExecutionStatus
    return run.status in (statuses.WORKFLOW_EXECUTION_STATUS_RUNNING, statuses.WORKFLOW_EXECUTION_STATUS_PAUSED)


def request_id_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


async def effect_of(client: Client, handle: Handle | None, namespace: Namespace, new: WorkflowExecution) -> Effect:
    """`handle` is the run that the new one has ended, if any."""
    readings = [await read(client, new.workflow_id, new.run_id), *(await look_again(client, handle) if handle else ())]
    return Effect(run_id_of(namespace.environment_id, new.run_id), readings)


def _request_like(handle: Handle, is_edited: bool = False) -> StartWorkflowExecutionRequest:
    """Without its schedule, its start delay, its parent or the version of the code to which it was pinned."""
    first = load_history(handle.run_id).events[0]
    began = first.workflow_execution_started_event_attributes
    request = StartWorkflowExecutionRequest(
        workflow_id=handle.workflow_id,
        task_queue=TaskQueue(name=began.task_queue.name),
        identity=replay_identity(handle.temporal_run_id, is_edited),
        user_metadata=first.user_metadata if first.HasField("user_metadata") else None,
        **{name: getattr(began, name) for name in (*_COPIED, *_TIMEOUTS) if began.HasField(name)},  # type: ignore[arg-type]
    )
    for name, value in began.search_attributes.indexed_fields.items():
        if not name.startswith(_TEMPORALS_OWN_ATTRIBUTES):
            request.search_attributes.indexed_fields[name].CopyFrom(value)
    return request


async def _start(
    namespace: Namespace,
    request: StartWorkflowExecutionRequest,
    seen: Set[str],
    replaced: Handle | None,
    client: Client,
) -> Effect:
    described = await describe(client, namespace, request.workflow_id)
    latest = described.workflow_execution_info if described else WorkflowExecutionInfo()
    # The first run, since ours may have been retried or continued as new by now.
    first = WorkflowExecution(workflow_id=request.workflow_id, run_id=latest.first_run_id)
    if first.run_id and seen.isdisjoint({first.run_id, latest.execution.run_id}):
        began = await _beginning(client, first)
        if began.identity == request.identity and began.input == request.input:
            return await effect_of(client, replaced, namespace, first)
    if is_open(latest):
        if not replaced or replaced.temporal_run_id != latest.execution.run_id:
            raise Refused(ID_IS_OPEN)
        request.workflow_id_conflict_policy = WorkflowIdConflictPolicy.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
    # The same for a try that is still on its way, which Temporal then takes for this one.
    request.request_id = request_id_of(request.identity, latest.execution.run_id, request.input.SerializeToString())
    request.namespace = client.namespace
    started = await client.workflow_service.start_workflow_execution(request, retry=True)
    new = WorkflowExecution(workflow_id=request.workflow_id, run_id=started.run_id)
    return await effect_of(client, replaced, namespace, new)


async def _beginning(client: Client, execution: WorkflowExecution) -> WorkflowExecutionStartedEventAttributes:
    request = GetWorkflowExecutionHistoryRequest(namespace=client.namespace, execution=execution, maximum_page_size=1)
    try:
        answer = await client.workflow_service.get_workflow_execution_history(request, retry=True)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:  # it may be past the namespace's retention
            raise
        return WorkflowExecutionStartedEventAttributes()
    return answer.history.events[0].workflow_execution_started_event_attributes
