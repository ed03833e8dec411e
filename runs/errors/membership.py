"""Finds an error group's runs.

PostgreSQL cannot tell how many of the failed runs are in a group, and so reads them all. The group's own index can: a
few are looked up, and many are found by walking their function's failures in order.
"""

from django.db.models import OuterRef, Q, Subquery, Value
from django.db.models.lookups import Exact

from runs.models import Failure, RunQuerySet, Status

FEW = 500


def in_group(runs: RunQuerySet, group: str) -> RunQuerySet:
    """Those that it failed, and those that are retrying after it."""
    failures = Failure.objects.filter(error_group=group)
    latest = list(failures.order_by("-failed_at").values_list("run", "function", "failed_at")[: FEW + 1])
    if len(latest) <= FEW:
        runs = runs.among([run_id for run_id, *_ in latest])
    else:
        _, function, last_seen_at = latest[0]
        runs = runs.filter(function=function, queued_at__lte=last_seen_at)
    # A source may leave attempts retrying in a run that has failed of something else.
    is_current = Q(is_final=True) | Q(Exact(OuterRef("status"), Value(Status.RETRYING)))
    own = failures.filter(is_current, run=OuterRef("id")).values(found=Value(True))
    return runs.troubled().filter(Subquery(own[:1]))
