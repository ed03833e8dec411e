"""For a page of runs, the step that each open one is stopped at."""

from collections.abc import Iterable

from django.db.models import F

from runs.models import Attempt, Run, Status

_STOPPED = (Status.RETRYING, Status.SLEEPING, Status.WAITING)


def holdups(runs: Iterable[Run]) -> dict[str, Attempt]:
    """By run id: of the steps that give the run its status, the one that will move first."""
    statuses = {run.id: run.status for run in runs if run.status in _STOPPED}
    stopped = Attempt.objects.filter(run__in=statuses, status__in=_STOPPED, latest=True)
    first = stopped.order_by("run", "status", F("wake_at").asc(nulls_last=True)).distinct("run", "status")
    shown = first.defer("output", "error", "attributes")
    return {attempt.run_id: attempt for attempt in shown if attempt.status == statuses[attempt.run_id]}
