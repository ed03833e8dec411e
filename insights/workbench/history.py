"""The queries that an owner has run. The latest keep their results, so that paging, charts, downloads and bulk actions
all use the rows that were shown, and going back to the page runs nothing again."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.http import Http404
from django.utils import timezone
from msgspec import msgpack

from access.rules import ScopedRequest
from events.payloads import storable
from insights.models import PastQuery
from insights.queries.results import Result
from insights.workbench.owners import owner_of

MOST_ENTRIES, ENTRIES_KEPT = 50, timedelta(days=90)
MOST_RESULTS, RESULTS_KEPT = 10, timedelta(hours=12)
_MOST_RESULTS_OF_EVERYONE = 100
_PREVIEW_CHARACTERS = 300


def own_history(request: ScopedRequest) -> QuerySet[PastQuery]:
    """Newest first."""
    return request.environment.past_queries.filter(owner=owner_of(request)).order_by("-created_at")


def listed_history(request: ScopedRequest) -> QuerySet[PastQuery]:
    """Each text once, at its latest."""
    latest = own_history(request).order_by("sql", "-created_at").distinct("sql").values("id")
    entries = own_history(request).filter(id__in=latest).defer("sql", "result")
    return entries.annotate(preview=Left("sql", _PREVIEW_CHARACTERS))


def record(request: ScopedRequest, sql: str, summary: str, result: Result | None = None) -> PastQuery:
    """Always a new entry: another tab may still be showing the rows of an earlier one."""
    content = None if result is None else msgpack.encode(result)
    entry = request.environment.past_queries.create(
        owner=owner_of(request), sql=storable(sql), summary=summary, result=content
    )
    _prune(request, entry)
    return entry


def kept_result(entry: PastQuery) -> Result | None:
    if entry.result is None or entry.created_at < timezone.now() - RESULTS_KEPT:
        return None
    return msgpack.decode(entry.result, type=Result)


def get_result(request: ScopedRequest, entry_id: str) -> tuple[PastQuery, Result]:
    entry = own_history(request).filter(id=entry_id).first()
    if entry is None or (result := kept_result(entry)) is None:
        raise Http404("This result is no longer kept. Run the query again.")
    return entry, result


@transaction.atomic
def forget_old() -> None:
    """Results hold copies of payloads, so they go on time whether or not anyone uses the page."""
    now = timezone.now()
    _unlocked(PastQuery.objects.filter(created_at__lt=now - ENTRIES_KEPT)).delete()
    _unlocked(PastQuery.objects.filter(created_at__lt=now - RESULTS_KEPT).exclude(result=None)).update(result=None)


@transaction.atomic
def _prune(request: ScopedRequest, newest: PastQuery) -> None:
    own, everyones = own_history(request), request.environment.past_queries.order_by("-created_at")
    for entries, most in ((own, MOST_RESULTS), (everyones, _MOST_RESULTS_OF_EVERYONE)):
        _unlocked(entries.exclude(result=None)[most:]).update(result=None)
    for surplus in (own.filter(sql=newest.sql, result=None).exclude(id=newest.id), own[MOST_ENTRIES:]):
        _unlocked(surplus).delete()


def _unlocked(entries: QuerySet[PastQuery]) -> QuerySet[PastQuery]:
    """Leaves out those that another request is pruning, so that neither waits for the other."""
    free = PastQuery.objects.filter(id__in=entries.values("id")).select_for_update(skip_locked=True)
    return PastQuery.objects.filter(id__in=list(free.values_list("id", flat=True)))
