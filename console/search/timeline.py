"""The events and runs that match a search, as one list in order of time."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal, NamedTuple

from access.models import Environment
from events.filters import EventSearchFilter
from events.models import Event
from runs.models import Run
from runs.search.payloads import runs_matching
from ui.filters import OneOf
from ui.paging import PAGE_SIZE, Page, Part, read_cursor, write_cursor

_Kind = Literal["event", "run"]


class TimelineFilter(EventSearchFilter):
    sort = OneOf("Sort", {"newest": "Newest first", "oldest": "Oldest first"})


class _Place(NamedTuple):
    """A run is queued at the very time of its event, so the kind comes next, and puts the event first."""

    at: datetime
    kind: _Kind
    id: str

    def among(self, kind: _Kind) -> tuple[datetime, str]:
        """The same place in the order of one kind alone."""
        return self.at, self.id if kind == self.kind else "" if kind > self.kind else "\x7f"


class Entry(NamedTuple):
    place: _Place
    row: Event | Run


def timeline(filters: TimelineFilter, environment: Environment, cursor: str | None) -> Page:
    events = filters.matches("cursor").for_table()
    chosen = filters.form.cleaned_data
    sign = "" if chosen["sort"] == "oldest" else "-"
    runs = Run.objects.filter(environment=environment, **filters.range.lookups("queued_at"))
    runs = runs_matching(runs, environment, chosen["q"]).for_table()
    parts: dict[_Kind, Part] = {"event": Part(events, f"{sign}received_at"), "run": Part(runs, f"{sign}queued_at")}
    after = read_cursor(cursor, _Place) if cursor else None
    entries = [
        Entry(_Place(getattr(row, part.field), kind, row.id), row)
        for kind, part in parts.items()
        for row in part.ordered(after.among(kind) if after else None)[: PAGE_SIZE + 1]
    ]
    entries.sort(reverse=bool(sign))
    return Page(entries[:PAGE_SIZE], write_cursor(entries[PAGE_SIZE - 1].place) if entries[PAGE_SIZE:] else None)


def sole_subject(page: Page, text: str) -> Run | Event | None:
    """The event or run that others know by this id, if the timeline holds nothing but it and its own runs."""
    rows: list[Run | Event] = [entry.row for entry in page.items]
    subject = next((row for row in rows if row.external_id == text), None)
    if subject is None or page.next:
        return None
    return subject if all(row is subject or subject.id in getattr(row, "event_ids", ()) for row in rows) else None


def run_entries(environment: Environment, ids: Collection[str]) -> list[Entry]:
    runs = Run.objects.filter(environment=environment, id__in=ids).for_table()
    return [Entry(_Place(run.queued_at, "run", run.id), run) for run in runs]
