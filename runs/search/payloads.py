"""Payload search over runs: a run matches if any of its events does."""

from django.db.models import Exists, F, Func, OuterRef, Q

from access.models import Environment
from db.arrays import AnyOf, text_array
from events.models import Event
from events.search import read_search, rows_matching
from runs.events.effects import started_by
from runs.models import Run, RunQuerySet


def runs_matching(runs: RunQuerySet, environment: Environment, text: str) -> RunQuerySet:
    """Apply it after the other filters and the order, which it takes into account."""
    search = read_search(text)
    named = list(runs_with_id(environment, search.ids).values_list("id", flat=True))
    # Its id where it executes may also be in payloads, as when a workflow is named after its order.
    is_named = Q(AnyOf(F("id"), text_array(named))) if named else Q()
    return rows_matching(
        runs, search, "-queued_at", lambda ids: started_by(ids) | is_named, lambda own: _has_event(own) | is_named
    )


def runs_with_id(environment: Environment, ids: list[str]) -> RunQuerySet:
    """By Stepwell's id, or by the one that a run has where it executes."""
    return Run.objects.filter(Q(id__in=ids) | Q(external_id__in=ids), environment=environment)


def _has_event(condition: Q) -> Q:
    own = Func(OuterRef("event"), OuterRef("more_event_ids"), function="array_prepend")
    return Q(Exists(Event.objects.filter(AnyOf(F("id"), own), condition)))
