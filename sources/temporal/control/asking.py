"""Acts on many workflows at once, and stores what each looks like afterwards."""

import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, TypeVar

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.history.v1 import History
from temporalio.api.workflowservice.v1 import DescribeWorkflowExecutionRequest, DescribeWorkflowExecutionResponse
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from runs.actions.rehearsal import end_rehearsal
from runs.control import Refused, Unreachable
from sources.temporal.client import TemporalError, explain, submit
from sources.temporal.models import Execution, Namespace
from sources.temporal.sync.reading import Reading, read
from sources.temporal.sync.saving import save_readings

T = TypeVar("T")
Work = Callable[[Client], Awaitable[T]]

NOT_LIVE = "This run came from a file, so Stepwell cannot act on it."
_MAY_HAVE_ACTED = " It may have acted all the same, so look before you try again."
_SECONDS = 15
_PAUSES_WHEN_THROTTLED = (1, 2, 4)
_MOST_ACTING, _SECONDS_FOR_TURN = 4, 2  # as many as a worker has threads, so a bulk action never waits

_turns: dict[int, threading.Semaphore] = {}


class Handle(NamedTuple):
    """One run, by both of Temporal's ids. With only the workflow's, a call would reach whichever run is the latest."""

    run_id: str
    namespace: Namespace
    workflow_id: str
    temporal_run_id: str

    @property
    def execution(self) -> WorkflowExecution:
        return WorkflowExecution(workflow_id=self.workflow_id, run_id=self.temporal_run_id)


class Effect(NamedTuple):
    """What an action came to: the run to look at next, and how the runs that it touched stand now."""

    run_id: str
    readings: list[Reading]


def load_handles(run_ids: Collection[str]) -> dict[str, Handle]:
    live = Execution.objects.filter(run__in=run_ids, namespace__isnull=False)
    rows = list(live.values_list("run", "namespace", "workflow_id", "temporal_run_id"))
    namespaces = Namespace.objects.select_related("app").in_bulk({row[1] for row in rows})
    return {run_id: Handle(run_id, namespaces[number], *ids) for run_id, number, *ids in rows}


def load_handle(run_id: str) -> Handle:
    if handle := load_handles([run_id]).get(run_id):
        return handle
    raise Refused(NOT_LIVE)


def load_history(run_id: str) -> History:
    """As it was last read, which outlasts Temporal's own retention."""
    return History.FromString(bytes(Execution.objects.values_list("history", flat=True).get(run=run_id) or b""))


def act(works: Mapping[str, tuple[Namespace, Work[Effect]]]) -> dict[str, str | Refused]:
    """For each key, the run to look at next or why there is none."""
    if works:
        end_rehearsal()
    with _turn_at({namespace for namespace, _ in works.values()}):
        answers = _ask_each(works)
    readings: dict[Namespace, list[Reading]] = defaultdict(list)
    for key, answer in answers.items():
        readings[works[key][0]] += [] if isinstance(answer, Refused) else answer.readings
    for namespace, own in readings.items():
        if own:
            save_readings(namespace, own)
    return {key: answer if isinstance(answer, Refused) else answer.run_id for key, answer in answers.items()}


def act_once(namespace: Namespace, work: Work[Effect]) -> str:
    if isinstance(answer := act({"": (namespace, work)})[""], Refused):
        raise answer
    return answer


def refusal(error: TemporalError, afterword: str = "") -> Refused:
    return (Unreachable if error.may_pass or error.is_of_namespace else Refused)(f"{error}{afterword}")


async def describe(
    client: Client, namespace: Namespace, workflow_id: str, temporal_run_id: str = ""
) -> DescribeWorkflowExecutionResponse | None:
    """With no run id, the workflow's latest run. None if Temporal does not have it."""
    execution = WorkflowExecution(workflow_id=workflow_id, run_id=temporal_run_id)
    request = DescribeWorkflowExecutionRequest(namespace=client.namespace, execution=execution)
    try:
        return await client.workflow_service.describe_workflow_execution(request, retry=True)
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND and not explain(namespace, error).is_of_namespace:
            return None
        raise


async def look_again(client: Client, handle: Handle) -> list[Reading]:
    """After an action that has succeeded, and must be recorded even if this fails: the sync then catches up."""
    try:
        return [await read(client, handle.workflow_id, handle.temporal_run_id)]
    except RPCError:
        return []


@contextmanager
def _turn_at(namespaces: Collection[Namespace]) -> Iterator[None]:
    """An action keeps its database connection while it waits, so a silent Temporal could otherwise take them all."""
    with ExitStack() as taken:
        for namespace in namespaces:
            turns = _turns.setdefault(namespace.id, threading.Semaphore(_MOST_ACTING))
            if not turns.acquire(timeout=_SECONDS_FOR_TURN):
                raise Unreachable(
                    f"Temporal at {namespace.address} has yet to answer other actions, so this one was not sent."
                )
            taken.callback(turns.release)
        yield


def _ask_each(works: Mapping[str, tuple[Namespace, Work[T]]]) -> dict[str, T | Refused]:
    """Every work is safe to repeat."""
    answers: dict[str, T | Refused] = {}
    waiting = list(works)
    for pause in (0, *_PAUSES_WHEN_THROTTLED):
        time.sleep(pause)
        futures, waiting = {key: submit(*works[key], _SECONDS) for key in waiting}, []
        for key, future in futures.items():
            try:
                answers[key] = future.result()
            except Refused as refused:
                answers[key] = refused
            except TemporalError as error:
                answers[key] = refusal(error, _MAY_HAVE_ACTED if error.is_unanswered else "")
                waiting += [key] if error.code == "RESOURCE_EXHAUSTED" else []
        if not waiting:
            break
    return answers
