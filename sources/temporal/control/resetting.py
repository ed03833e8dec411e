"""Reruns a workflow from a step, which Temporal calls a reset. It goes back to a time when the workflow's code ran."""

from collections.abc import Sequence, Set
from functools import partial

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.history.v1 import History
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client

from runs.control import Refused, Rerun
from runs.models import OPEN_STATUSES
from sources.temporal.control.asking import Effect, Handle, act, describe, load_handle, load_history
from sources.temporal.control.starting import (
    ID_IS_OPEN,
    effect_of,
    is_open,
    one_for_each_workflow,
    replay_work,
    request_id_of,
    seen_replays,
)
from sources.temporal.history.events import unpack
from sources.temporal.history.steps import Steps

_FORGOTTEN = "Temporal no longer has this run, which is past the namespace's retention. It can still be replayed."
_TASK_ENDINGS = ("workflow_task_completed", "workflow_task_failed", "workflow_task_timed_out")


def reset_workflows(reruns: Sequence[Rerun]) -> dict[str, str | Refused]:
    runs = [rerun.run for rerun in reruns]
    handles, refused = one_for_each_workflow(runs)
    seen, works = seen_replays(runs), {}
    for run, start_key, _ in reruns:
        if handle := handles.get(run.id):
            point = reset_point(load_history(run.id), start_key)
            ended = handle if run.status in OPEN_STATUSES else None
            # One whose code never ran has nothing to keep.
            work = partial(_reset, handle, point, seen[run.id], ended) if point else replay_work(handle, seen[run.id])
            works[run.id] = handle.namespace, work
    return act(works) | refused


def reset_point(history: History, start_key: str | None) -> int | None:
    """The event that ended the workflow task which is to run again. A step's key is the id of its first event."""
    events = {event.event_id: unpack(event) for event in history.events}
    tasks = [number for number, (name, _) in events.items() if name == "workflow_task_completed"]
    if start_key is None:
        # Before any request to cancel, which the new run would only act on again.
        asked = (number for number, (name, _) in events.items() if name == "workflow_execution_cancel_requested")
        start = next(asked, max(events))
    else:
        start = int(start_key)
        if events[start][0] in _TASK_ENDINGS:
            return start
        if events[start][0] == "workflow_execution_signaled" and (handled := [task for task in tasks if task > start]):
            return handled[0]
    return max((task for task in tasks if task <= start), default=None)


def kept_steps(run_id: str, start_key: str | None) -> set[str]:
    """Those that had ended by the reset point."""
    history, steps = load_history(load_handle(run_id).run_id), Steps(0, 0, run_id)
    for event in history.events[: reset_point(history, start_key) or 0]:
        steps.read(event, *unpack(event))
    return {step.latest.step_key for step in steps.by_event.values() if not step.is_open}


async def _reset(handle: Handle, point: int, seen: Set[str], ended: Handle | None, client: Client) -> Effect:
    base = await describe(client, handle.namespace, handle.workflow_id, handle.temporal_run_id)
    if base is None:
        raise Refused(_FORGOTTEN)
    new_run_id = earlier = base.workflow_extended_info.reset_run_id
    if not earlier or earlier in seen:  # or else an earlier try made it, and was never recorded
        # Temporal would terminate whichever run is open, which may not be the one that was chosen.
        latest = (await describe(client, handle.namespace, handle.workflow_id) or base).workflow_execution_info
        if is_open(latest) and latest.execution.run_id != handle.temporal_run_id:
            raise Refused(ID_IS_OPEN)
        request = ResetWorkflowExecutionRequest(
            namespace=client.namespace,
            workflow_execution=handle.execution,
            reason="Rerun from a step by Stepwell.",
            workflow_task_finish_event_id=point,
            request_id=request_id_of(handle.temporal_run_id, point, earlier),
            identity=client.identity,
        )
        new_run_id = (await client.workflow_service.reset_workflow_execution(request, retry=True)).run_id
    new = WorkflowExecution(workflow_id=handle.workflow_id, run_id=new_run_id)
    return await effect_of(client, ended, handle.namespace, new)
