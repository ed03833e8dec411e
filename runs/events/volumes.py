"""How many events of each name arrived in a range."""

from dataclasses import dataclass
from hashlib import sha1

from django.http import QueryDict
from django_filters import CharFilter

from access.models import Environment
from events.models import Event
from runs.events.names import Listeners
from runs.models import Function, Measure
from runs.rollups.reading import Tally, window_for
from ui.filters import RangeFilterSet, unchanged
from ui.paging import PAGE_SIZE, Page, page_of_ranked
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
    totals = {name: total for name, total in totals.items() if part in name.lower()}
    page = page_of_ranked(totals, lambda name: (-totals[name], name), tuple[int, str], cursor, size)
    names = page.items
    series = Tally(environment, Measure.EVENTS, window, names=names).series("name")
    items = [NameVolume(name, totals[name], series.get(name, [0] * window.count), listeners.of(name)) for name in names]
    return Volumes(window, Page(items, page.next), len(totals), sum(totals.values()))
