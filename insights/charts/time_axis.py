"""The time axis that a page's charts share, labelled in the reader's zone.

Plotly knows no time zones, so each period is a category with its own label, and the clocks changing moves nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from itertools import pairwise

from django.utils import timezone

from runs.models import Sync
from ui.periods import DAY, MINUTE, Window

_MOST_TICKS = 6
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
_SYNCS_NAMED = 3


class TimeAxis:
    def __init__(self, window: Window, syncs: Iterable[Sync] = (), syncs_url: str = "") -> None:
        self.window, self._syncs, self.syncs_url = window, syncs, syncs_url
        self.edges = [window.start_of(period) for period in range(window.count + 1)]
        self._zone = timezone.get_current_timezone()
        self._local = [edge.astimezone(self._zone) for edge in self.edges]

    @cached_property
    def labels(self) -> list[str]:
        """No two are alike, even in an hour that the clocks repeat."""
        if self.window.width < DAY:
            return [f"{one.day} {one:%b %H:%M %Z} to {end:%H:%M}" for one, end in pairwise(self._local)]
        return [f"{one.day} {one:%b %Y %H:%M %Z} to {end.day} {end:%b}" for one, end in pairwise(self._local)]

    @property
    def unfinished(self) -> int:
        """The first period that has yet to end."""
        return max(0, (timezone.now() - self.window.since) // self.window.width)

    @cached_property
    def ticks(self) -> dict[float, str]:
        """Round local times by their place, where the middle of the first period is 0."""
        first, last = self.edges[0], self.edges[-1]
        # Away from the right edge, where a label would be cut.
        return {
            self.place(moment): text
            for moment, text in self._round_times()
            if first <= moment < last - (last - first) / 25
        }

    @cached_property
    def syncs(self) -> dict[int, list[str]]:
        """What was synced, in each period that had a sync."""
        by_period = defaultdict(list)
        for sync in self._syncs:
            by_period[(sync.created_at - self.window.since) // self.window.width].append(sync)
        return {period: _in_words(syncs) for period, syncs in by_period.items()}

    def place(self, moment: datetime) -> float:
        return round((moment - self.window.since) / self.window.width - 0.5, 3)

    def _round_times(self) -> Iterator[tuple[datetime, str]]:
        first, last = self._local[0].date(), self._local[-1].date()
        wanted = (self.edges[-1] - self.edges[0]) / _MOST_TICKS
        minutes = next((minutes for minutes in _TICK_MINUTES if minutes * MINUTE >= wanted), 1440)
        for days in range(0, (last - first).days + 1, max(1, round(wanted / DAY + 0.3))):
            day = first + timedelta(days)
            for minute in range(0, 1440, minutes):
                moment = datetime.combine(day, time(*divmod(minute, 60)), self._zone).astimezone(UTC)
                yield moment, f"{moment.astimezone(self._zone):%H:%M}" if minute else _date(day, wanted)


def _date(day: date, apart: timedelta) -> str:
    return f"{day:%b %Y}" if apart > 50 * DAY else f"{day.day} {day:%b}"


def _in_words(syncs: list[Sync]) -> list[str]:
    lines = []
    for sync in syncs[:_SYNCS_NAMED]:
        changes = [f", {len(keys)} {verb}" for verb, keys in (("added", sync.added), ("removed", sync.removed)) if keys]
        lines.append(
            f"{sync.app.name if sync.app else ''} at {timezone.localtime(sync.created_at):%H:%M}{''.join(changes)}"
        )
    return lines + [f"and {len(syncs) - _SYNCS_NAMED} more"] * (len(syncs) > _SYNCS_NAMED)
