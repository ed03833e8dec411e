"""Payload search over runs: a run matches if any of its events does."""

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Exists, F, Func, OuterRef, Q

from access.models import Environment
from db.arrays import AnyOf
from events.models import Event
from events.search import read_search, rows_matching
from runs.effects import run_ids_of
from runs.models import Run, RunQuerySet


def runs_matching(runs: RunQuerySet, environment: Environment, text: str) -> RunQuerySet:
    """Apply it after the other filters and the order, which it takes into account."""
    search = read_search(text)
    if ids := list(runs_with_id(environment, search.ids).values_list("id", flat=True)):
        return runs.filter(id__in=ids)
    return rows_matching(runs, search, "-queued_at", _started_by, _has_event)


def runs_with_id(environment: Environment, ids: list[str]) -> RunQuerySet:
    """By Stepwell's id, or by the one that a run has where it executes."""
    return Run.objects.filter(Q(id__in=ids) | Q(external_id__in=ids), environment=environment)


def _started_by(event_ids: Func) -> Q:
    return Q(AnyOf(F("id"), ArraySubquery(run_ids_of(event_ids))))


def _has_event(condition: Q) -> Q:
    own = Func(OuterRef("event"), OuterRef("more_event_ids"), function="array_prepend")
    return Q(Exists(Event.objects.filter(AnyOf(F("id"), own), condition)))
