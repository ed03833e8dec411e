"""Finds the runs of an error group, or those whose error mentions some text.

PostgreSQL cannot tell how many of the failed runs match, and so reads them all. `Failure` can tell much sooner: the
latest are looked up, and if there are many, the rest are found by walking the failed runs in order.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import BooleanField, Case, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Upper
from django.db.models.lookups import Exact

from runs.models import Attempt, Failure, RunQuerySet, Status

FEW = 500


class Candidates:
    """The latest runs that may match, or all if they are few. Each comes with a time by which it had been queued."""

    def __init__(self, found: Iterable[tuple[datetime, str]] = ()) -> None:
        self._latest = sorted(found, reverse=True)[: FEW + 1]

    def narrow(self, runs: RunQuerySet) -> RunQuerySet:
        if len(self._latest) <= FEW:
            return runs.troubled().among(self._ids(FEW))
        return runs.troubled().filter(queued_at__lte=self._latest[0][0])

    def split(self, runs: RunQuerySet, wanted: int) -> list[RunQuerySet]:
        """The newest part can be looked up, however many other failures lie between its runs. It comes first."""
        if len(self._latest) <= FEW:
            return [runs]
        count = min(wanted, FEW)
        edge, _ = self._latest[count]
        return [runs.among(self._ids(count)).filter(queued_at__gt=edge), runs.filter(queued_at__lte=edge)]

    def _ids(self, count: int) -> list[str]:
        return [run_id for _, run_id in self._latest[:count]]


def in_group(runs: RunQuerySet, group: str) -> tuple[RunQuerySet, Candidates]:
    """Those that it failed, and those that are retrying after it."""
    failures = Failure.objects.filter(error_group=group)
    latest = list(_latest(failures, "failed_at", "run", "function"))
    if len(latest) > FEW:
        runs = runs.filter(function=latest[0][2])
    # A source may leave attempts retrying in a run that has failed of something else.
    is_current = Q(is_final=True) | Q(Exact(OuterRef("status"), Value(Status.RETRYING)))
    own = failures.filter(is_current, run=OuterRef("id")).values(found=Value(True))
    candidates = Candidates(row[:2] for row in latest)
    return candidates.narrow(runs).filter(Subquery(own[:1])), candidates


def mentioning(runs: RunQuerySet, text: str, failures: QuerySet[Failure]) -> tuple[RunQuerySet, Candidates]:
    """Those that have it in their error: the retrying ones, and the failed ones that are among `failures`."""
    mentions = Q(error_message__icontains=text) | Q(error_type__icontains=text)
    retried = Attempt.objects.filter(mentions, run=OuterRef("id"), status=Status.RETRYING, latest=True)
    # Put in any other way, PostgreSQL may look up the attempts of the failed runs too, or scan them all.
    is_retried = Subquery(retried.values("latest")[:1])
    own = When(status=Status.RETRYING, then=is_retried)
    failed = _latest(failures.filter(capitals__contains=Upper(Value(text))), "failed_at", "run")
    retrying = _latest(runs.filter(is_retried, status=Status.RETRYING), "queued_at", "id")
    # Read in this order, so that a run which fails between the two queries is in one of them.
    candidates = Candidates([*retrying, *failed])
    return candidates.narrow(runs).filter(Case(own, default=mentions, output_field=BooleanField())), candidates


def _latest(rows: QuerySet[Any], time: str, *columns: str) -> Iterable[Any]:
    return rows.order_by(f"-{time}").values_list(time, *columns)[: FEW + 1]
