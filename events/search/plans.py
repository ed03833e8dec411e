"""Chooses how to find the rows whose events match a search. Every way gives the same rows.

PostgreSQL cannot choose well alone: it knows too little about values inside payloads, and a wrong guess either reads
every payload in search of a rare value or sorts a million matches to show fifty.
"""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import BooleanField, F, Func, JSONField, Q, QuerySet, Value
from django.db.models.functions import Cast

from db.arrays import AnyOf, text_array
from db.queries import run_sql
from events.models import Event, EventQuerySet, Scalars, has_external_id
from events.search.syntax import Search, Term, read_search

Rows = TypeVar("Rows", bound=QuerySet[Any])

FEW = 2_000  # matches, whose ids are simply listed
_MANY = 30_000  # candidates, by the planner's estimate, which are not worth counting
_SAMPLE = 400  # rows at the head of the list
_DENSE = 3  # matches in the sample, at which a walk soon fills a page
# What an event costs in a scan of the table and as a candidate from the index, where a row of a walk costs 1.
_SCAN_COST, _INDEX_COST = 0.25, 3.0
_ANYWHERE_FACTOR = 5  # looking through a whole payload, against looking at one path


def events_matching(events: EventQuerySet, text: str) -> EventQuerySet:
    """Apply it after the other filters, which it takes into account."""
    return rows_matching(events, read_search(text), "-received_at", lambda ids: Q(AnyOf(F("id"), ids)), lambda own: own)


def rows_matching(
    rows: Rows, search: Search, newest_first: str, by_event_ids: Callable[[Any], Q], by_event: Callable[[Q], Q]
) -> Rows:
    """The two functions make a condition on rows: from an array of event ids, and from a condition on events."""
    holds = _condition(search, _holds)
    # The environment is left to `rows`, or the planner could prefer that index to the one on values.
    candidates = Event.objects.alias(scalars=Scalars("data")).filter(_condition(search, _is_listed))
    matches = candidates.filter(holds).values("id")
    expected = _estimate(candidates)
    if expected < _MANY and len(ids := _first_ids(matches, FEW + 1)) <= FEW:
        return rows.filter(by_event_ids(text_array(ids)))
    walk = by_event(holds)
    by_index, by_scan = expected * _INDEX_COST, _estimate(Event.objects.all()) * _SCAN_COST
    if any(term.path is None for terms in search.readings for term in terms):
        by_scan *= _ANYWHERE_FACTOR
    if _estimate(rows) <= min(by_index, by_scan) or _is_dense(rows, newest_first, walk):
        return rows.filter(walk)
    found = matches if by_index < by_scan else Event.objects.filter(holds).values("id")
    # Few are listed, since a list in several parts would search again for each part.
    if expected >= _MANY and len(ids := _first_ids(found, FEW + 1)) <= FEW:
        return rows.filter(by_event_ids(text_array(ids)))
    return rows.filter(by_event_ids(ArraySubquery(found)))


def _condition(search: Search, of_term: Callable[[Term], Q]) -> Q:
    readings = [Q(*map(of_term, terms)) for terms in search.readings]
    if search.word:
        readings += [Q(id__in=search.ids), has_external_id(search.word)]
    return Q(*readings, _connector=Q.OR)


def _holds(term: Term) -> Q:
    """A function and not the `@?` operator: the planner takes it to be often true, so walks the list in order."""
    return Q(Func(F("data"), Value(term.json_path), function="jsonb_path_exists", output_field=BooleanField()))


def _is_listed(term: Term) -> Q:
    """What the index can say of a term."""
    if not term.is_indexed:
        return Q(Value(True))
    return Q(*(Q(scalars__contains=Cast(Value(f"[{value}]"), JSONField())) for value in term.values), _connector=Q.OR)


def _estimate(rows: QuerySet[Any]) -> int:
    plan = rows.values("pk").explain(format="json")
    return int(json.loads(plan)[0]["Plan"]["Plan Rows"]) if plan else 0


def _first_ids(matches: QuerySet[Any], limit: int) -> list[str]:
    """The limit is hidden from the planner, which would hope to reach it early in a scan of the whole table."""
    query, parameters = matches.query.sql_with_params()
    rows = run_sql(f"WITH found AS MATERIALIZED ({query}) SELECT * FROM found LIMIT %s", [*parameters, limit])
    return [row[0] for row in rows]


def _is_dense(rows: QuerySet[Any], newest_first: str, condition: Q) -> bool:
    head = (rows if rows.ordered else rows.order_by(newest_first)).values("id")[:_SAMPLE]
    sample = rows.model.objects.filter(AnyOf(F("id"), ArraySubquery(head)))
    return bool(sample.filter(condition)[:_DENSE].count() == _DENSE)
