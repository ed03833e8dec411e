"""What a chart shows, apart from how it is drawn. A colour is the name of a variable in `tokens.css`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ui.formats import DASH, format_duration, format_percent

Unit = Literal["runs", "steps", "jobs", "ms", "share"]


def format_value(value: float | None, unit: Unit) -> str:
    if value is None:
        return DASH
    return format_duration(value) if unit == "ms" else format_percent(value) if unit == "share" else f"{value:,}"


@dataclass(frozen=True)
class Figure:
    """One number, with the runs behind it."""

    name: str
    colour: str
    value: float | None
    unit: Unit
    href: str

    @property
    def text(self) -> str:
        return format_value(self.value, self.unit)


@dataclass(frozen=True)
class Series:
    whole: Figure  # for the whole range
    values: Sequence[float | None]  # None is a gap
    hrefs: Sequence[str]


@dataclass(frozen=True)
class Rank:
    """One row of a chart whose bars lie beside their names."""

    name: str
    note: str
    href: str
    bars: list[Figure]
    extra: Figure  # listed, but not drawn

    @property
    def figures(self) -> list[Figure]:
        return [self.extra, *self.bars]


@dataclass(frozen=True)
class Chart:
    title: str
    kind: Literal["donut", "bars", "curves", "ranked", "spread"]
    nothing: str  # said in place of an empty chart
    caption: str = ""
    slices: list[Figure] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    ranks: list[Rank] = field(default_factory=list)
    columns: Sequence[str] = ()  # the headings of the ranks' figures
    view_all: str = ""
    more_ranks: list[Rank] = field(default_factory=list)  # only in the table view

    @property
    def is_empty(self) -> bool:
        return not (self.slices or self.series or self.ranks)

    @property
    def has_table_view(self) -> bool:
        """The other kinds show all their figures as links already."""
        return self.kind in ("bars", "curves", "spread")

    @property
    def legend(self) -> list[Figure]:
        return self.slices or [series.whole for series in self.series]
