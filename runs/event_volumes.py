"""How many events of each name arrived in a range."""

from dataclasses import dataclass
from hashlib import sha1

from django.http import QueryDict
from django_filters import CharFilter

from access.models import Environment
from events.models import Event
from runs.event_names import Listeners
from runs.models import Function, Measure
from runs.rollups.reading import Tally, window_for
from ui.filters import RangeFilterSet, unchanged
from ui.paging import PAGE_SIZE, Page, read_cursor, write_cursor
from ui.periods import Window


class VolumeFilter(RangeFilterSet):
    q = CharFilter(method=unchanged, max_length=1000, help_text="Part of the name.")

    def __init__(self, data: QueryDict, environment: Environment, default_last: str = "") -> None:
        super().__init__(data, Event.objects.filter(environment=environment), default_last)
        self.environment = environment


@dataclass(frozen=True)
class NameVolume:
    name: str
    volume: int
    counts: list[int]
    functions: list[Function]

    @property
    def row_id(self) -> str:
        return f"name-{sha1(self.name.encode(), usedforsecurity=False).hexdigest()}"


@dataclass(frozen=True)
class Volumes:
    window: Window
    page: Page
    name_count: int
    event_count: int


def volumes_by_name(filters: VolumeFilter, cursor: str, size: int = PAGE_SIZE) -> Volumes:
    """Busiest first. A name that a function listens to is there even if none arrived, which may be the fault."""
    environment, part = filters.environment, filters.form.cleaned_data["q"].lower()
    window, listeners = window_for(environment, filters.range).for_sparkline, Listeners(environment)
    totals = dict.fromkeys(listeners.names, 0) | Tally(environment, Measure.EVENTS, window).totals("name")
    ranked = sorted((-total, name) for name, total in totals.items() if part in name.lower())
    after = read_cursor(cursor, tuple[int, str]) if cursor else None
    rest = [name for rank, name in ranked if after is None or (rank, name) > after]
    names = rest[:size]
    series = Tally(environment, Measure.EVENTS, window, names=names).series("name")
    items = [NameVolume(name, totals[name], series.get(name, [0] * window.count), listeners.of(name)) for name in names]
    page = Page(items, write_cursor((-totals[names[-1]], names[-1])) if len(rest) > size else None)
    return Volumes(window, page, len(ranked), -sum(rank for rank, _ in ranked))
