"""A time range cut into equal periods, as charts draw it. They are aligned in UTC, whatever zone they are shown in."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Self
from urllib.parse import urlencode

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
ORIGIN = datetime(1, 1, 1, tzinfo=UTC)  # a Monday, so that weeks begin on one

# The times that a filter takes: each exists in every time zone.
EARLIEST, LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)

_WIDTHS = [minutes * MINUTE for minutes in (1, 2, 5, 15, 30, 60, 120, 360, 720)]
_MOST_PERIODS = 120
_MOST_IN_A_SPARKLINE = 32


def floor_to(moment: datetime, width: timedelta) -> datetime:
    return moment - (moment - ORIGIN) % width


def ceil_to(moment: datetime, width: timedelta) -> datetime:
    return moment + (ORIGIN - moment) % width


def in_utc(moment: datetime) -> datetime:
    """Python takes times and offsets that PostgreSQL or a time zone cannot. Raises ValueError for such a time."""
    if not EARLIEST <= moment <= LATEST:
        raise ValueError(f"Give a time between the years {EARLIEST.year} and {LATEST.year}.")
    return moment.astimezone(UTC)


def range_query(since: datetime, until: datetime | None) -> dict[str, str]:
    edges = {"since": max(since, EARLIEST), "until": until and min(until, LATEST)}
    return {name: f"{edge:%Y-%m-%dT%H:%M:%SZ}" for name, edge in edges.items() if edge}


@dataclass(frozen=True)
class Window:
    since: datetime
    until: datetime | None  # None if it runs on: its last period is then unfinished, and takes whatever comes later
    width: timedelta
    count: int

    @classmethod
    def around(cls, since: datetime, until: datetime | None, now: datetime, finest: timedelta) -> Self:
        """The range widened to whole periods."""
        span = (until or now) - since
        fitting = (width for width in _WIDTHS if width >= finest and span // width <= _MOST_PERIODS)
        width = next(fitting, DAY * math.ceil(span / DAY / _MOST_PERIODS))
        since, until = floor_to(since, width), until and ceil_to(until, width)
        return cls(since, until, width, (until - since) // width if until else max(0, (now - since) // width) + 1)

    @property
    def before(self) -> "Window":
        """As many finished periods as this has, ending where it begins."""
        count = self.count if self.until else max(1, self.count - 1)
        return Window(self.since - min(count * self.width, self.since - ORIGIN), self.since, self.width, count)

    @property
    def for_sparkline(self) -> Self:
        """The same range in a few wider periods."""
        merged = math.ceil(self.count / _MOST_IN_A_SPARKLINE)
        return replace(self, width=self.width * merged, count=math.ceil(self.count / merged))

    @cached_property
    def query_string(self) -> str:
        """A page may have a thousand links to the whole window."""
        return urlencode(self.query())

    def start_of(self, period: int) -> datetime:
        return self.since + period * self.width

    def query(self, period: int | None = None) -> dict[str, str]:
        """The filters that make a list cover exactly this window, or one of its periods."""
        if period is None:
            return range_query(self.since, self.until)
        return range_query(self.start_of(period), self.start_of(period + 1) if period + 1 < self.count else self.until)
