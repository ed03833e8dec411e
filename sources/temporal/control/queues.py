"""Task queues: their backlog, and whether any worker polls them. The worker samples them, and pages read the sample."""

import asyncio
from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.fields.json import KT
from django.db.models.functions import Now
from django.utils import timezone

from access.models import Environment
from runs.models import App, Attempt, Function, Run, RunQuerySet, Source, Status
from runs.why.diagnosis import Diagnosis, Link
from sources.temporal.client import call
from sources.temporal.models import Namespace, TaskQueue

if TYPE_CHECKING:
    from temporalio.client import Client

# An idle worker polls about once a minute, and a stopped one stays listed for several.
SILENCE = timedelta(minutes=2)
_SAMPLED_EVERY, _STALE_AFTER = timedelta(seconds=10), timedelta(minutes=1)
_MOST_QUEUES = 25  # each costs two calls of the 30 a second that Temporal Cloud allows


class _Side(NamedTuple):
    """A queue's workflow tasks, or its activity tasks."""

    backlog: int
    last_poll_at: datetime | None

    @property
    def is_unpolled(self) -> bool:
        return self.backlog > 0 and (self.last_poll_at is None or timezone.now() - self.last_poll_at > SILENCE)


def _is_backlogged() -> Q:
    """True of a run that waits for a worker: to start, to run an activity, or to run its own code."""
    steps = Attempt.objects.filter(run=OuterRef("id"), latest=True).exclude(kind=Attempt.Kind.UPDATE)
    is_due = Q(status=Status.QUEUED) & (Q(scheduled_at=None) | Q(scheduled_at__lte=Now()))
    is_between = Exists(steps.filter(status=Status.QUEUED)) | ~Exists(steps.filter(status=Status.RUNNING))
    is_followed = Q(function__app__in=Namespace.objects.live().values("app"), incomplete=False)
    return is_followed & Q(status__in=(Status.QUEUED, Status.RUNNING)) & (is_due | Q(is_between, status=Status.RUNNING))


def backlogged(environment: Environment) -> RunQuerySet:
    if not environment.namespaces.live().exists():
        return Run.objects.none()
    return Run.objects.filter(_is_backlogged(), environment=environment, source=Source.TEMPORAL)


def backlog_by_function(environment: Environment) -> dict[int, int]:
    return dict(backlogged(environment).values_list("function").annotate(Count("id")))


def sample_queues(app: App) -> None:
    """Those that runs wait for, and then each function's latest. It does nothing if the last sample is recent."""
    if app.task_queues.filter(checked_at__gt=Now() - _SAMPLED_EVERY).exists():
        return
    awaited = _awaited(Run.objects.filter(environment=app.environment_id, function__app=app))
    latest = app.functions.annotate(queue=Subquery(_latest_queue(OuterRef("id")))).values_list("queue", flat=True)
    names = list(dict.fromkeys(filter(None, [*dict(awaited.most_common()), *latest.order_by("queue")])))[:_MOST_QUEUES]
    sampled = call(app.namespace, partial(_describe_all, names)) if names else {}
    rows = []
    for name, sides in sampled.items():
        # The tasks of a run that has ended stay counted until a worker throws them away.
        unpolled = [side for side in sides if side.is_unpolled and name in awaited]
        polls = filter(None, (side.last_poll_at for side in unpolled or sides))
        backlog, last_poll_at = sum(side.backlog for side in sides), max(polls, default=None)
        rows.append(TaskQueue(app=app, name=name, backlog=backlog, last_poll_at=last_poll_at, unpolled=bool(unpolled)))
    with transaction.atomic():
        app.task_queues.exclude(name__in=names).delete()
        changing = ["backlog", "last_poll_at", "unpolled", "checked_at"]
        TaskQueue.objects.bulk_create(
            rows, update_conflicts=True, update_fields=changing, unique_fields=["app", "name"]
        )


def usual_queue(function: Function) -> str:
    """That of its latest run."""
    return _latest_queue(function.id).first() or ""


def cautions_for(function: Function) -> list[str]:
    return _warnings(function.app_id, Run.objects.filter(environment=function.app.environment_id, function=function))


def why_unserved(run: Run) -> list[Diagnosis]:
    app_id = run.function.app_id
    return [_no_worker(run.environment, app_id, text) for text in _warnings(app_id, Run.objects.filter(id=run.id))]


def unserved_queues(environment: Environment) -> list[Diagnosis]:
    unpolled = TaskQueue.objects.filter(app__environment=environment, unpolled=True).order_by("app", "name")
    return [_no_worker(environment, queue.app_id, text) for queue in unpolled if (text := warning_of(queue))]


def warning_of(queue: TaskQueue) -> str | None:
    """An old sample says nothing of now."""
    if not queue.unpolled or timezone.now() - queue.checked_at > _STALE_AFTER:
        return None
    return (
        f'No worker is polling the task queue "{queue.name}", and work is waiting in it. '
        "Start one, or check that the name is right and that its workers have free slots."
    )


def _no_worker(environment: Environment, app_id: int, warning: str) -> Diagnosis:
    return Diagnosis("no_worker", warning, [Link.to("See the task queues", "app", environment, app_id)])


def _warnings(app_id: int, runs: RunQuerySet) -> list[str]:
    unpolled = {queue.name: text for queue in TaskQueue.objects.filter(app=app_id) if (text := warning_of(queue))}
    awaited = _awaited(runs) if unpolled else Counter()
    return [text for name, text in sorted(unpolled.items()) if name in awaited]


def _awaited(runs: RunQuerySet) -> Counter[str]:
    """The queues in which these runs have work, each with how much."""
    waiting = runs.filter(_is_backlogged() | Q(status=Status.RETRYING))
    steps = Attempt.objects.filter(latest=True, kind=Attempt.Kind.ACTIVITY, status__in=(Status.QUEUED, Status.RETRYING))
    of_steps = steps.filter(run__in=waiting).values_list(KT("attributes__task_queue")).annotate(size=Count("run"))
    of_runs = waiting.exclude(Exists(steps.filter(run=OuterRef("id")))).values_list("execution__task_queue")
    return Counter(dict(of_steps)) + Counter(dict(of_runs.annotate(size=Count("id"))))


def _latest_queue(function: Any) -> QuerySet[Run, str]:
    runs = Run.objects.filter(function=function).order_by("-queued_at")
    return runs.values_list("execution__task_queue", flat=True)[:1]


async def _describe_all(names: Collection[str], client: "Client") -> dict[str, tuple[_Side, _Side]]:
    from temporalio.api.enums.v1 import TaskQueueType
    from temporalio.api.taskqueue.v1 import TaskQueue as Named
    from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest

    async def describe(name: str, kind: Any) -> _Side:
        request = DescribeTaskQueueRequest(
            namespace=client.namespace, task_queue=Named(name=name), task_queue_type=kind, report_stats=True
        )
        answer = await client.workflow_service.describe_task_queue(request, retry=True)
        polls = (poller.last_access_time.ToDatetime(UTC) for poller in answer.pollers)
        return _Side(answer.stats.approximate_backlog_count, max(polls, default=None))

    workflows, activities = TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY
    return {name: await asyncio.gather(describe(name, workflows), describe(name, activities)) for name in names}
