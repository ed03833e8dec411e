"""Time as a place from 0 to 100, with long idle stretches folded so that they cannot swamp the work around them."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from itertools import count, pairwise
from typing import NamedTuple

from runs.waterfall.timings import Span, length, merge
from ui.formats import format_duration

SHORTEST_FOLD = 10_000
_FOLD_WIDTH, _ALL_FOLDS_WIDTH, _NARROWEST_FOLD = 10.0, 50.0, 0.5
_TICK_SPACING, _CHARACTER_WIDTH = 12.5, 1.8
_SECOND, _MINUTE, _HOUR, _DAY = 1_000, 60_000, 3_600_000, 86_400_000
_INTERVALS = [
    *(factor * 10.0**power for power in range(-3, 4) for factor in (1, 2, 5)),
    *(factor * _SECOND for factor in (10, 15, 30)),
    *(factor * _MINUTE for factor in (1, 2, 5, 10, 15, 30)),
    *(factor * _HOUR for factor in (1, 2, 3, 6, 12)),
    *(factor * 10**power * _DAY for power in range(7) for factor in (1, 2, 5)),
]


class Mark(NamedTuple):
    left: float
    width: float = 0
    style: str = ""
    label: str = ""

    @property
    def css(self) -> str:
        return f"left:{self.left:g}%;width:{self.width:g}%"


def long_gaps(whole: Span, busy: list[Span]) -> list[Span]:
    """The idle stretches that are longer than both ten seconds and all the busy time."""
    start, end = whole
    merged = merge([(start, start), *busy, (end, end)])
    shortest = max(SHORTEST_FOLD, length(merged))
    return [(since, until) for (_, since), (until, _) in pairwise(merged) if until - since > shortest]


class Axis:
    """The whole run fills `width`, unless `zoom` names the part of it that is to fill the view."""

    def __init__(self, whole: Span, folded: list[Span], zoom: Span | None = None, width: float = 100) -> None:
        start, end = whole
        # Alternately the edges of a stretch drawn to scale and of a fold.
        self.times = [start, *(edge for fold in folded for edge in fold), max(end, start + 1)]
        fold_width = min(_FOLD_WIDTH, _ALL_FOLDS_WIDTH / len(folded)) if folded else 0
        to_scale = length(zip(self.times[::2], self.times[1::2], strict=True))
        if not to_scale:
            fold_width = width / len(folded)
        self._rate = (width - fold_width * len(folded)) / (to_scale or 1)
        self.places = [0.0]
        for index, (since, until) in enumerate(pairwise(self.times)):
            self.places.append(self.places[-1] + (fold_width if index % 2 else (until - since) * self._rate))

        self._left, self._magnified = 0.0, 1.0
        if zoom and (seen := self.place(zoom[1]) - self.place(zoom[0])) > 1e-10:
            self._left, self._magnified = self.place(zoom[0]), 100 / seen

    def place(self, moment: float) -> float:
        """Below 0 or above 100 when it is out of view."""
        times, places = self.times, self.places
        index = bisect_right(times, moment)
        if 0 < index < len(times):
            share = (moment - times[index - 1]) / (times[index] - times[index - 1])
            place = places[index - 1] + share * (places[index] - places[index - 1])
        else:
            place = places[-1] if index else 0
        return (place - self._left) * self._magnified

    def marks(self, spans: list[Span], style: str, gap: float | None = None) -> list[Mark]:
        """Those in view, cut to its edges. With a `gap`, marks that are closer than that become one."""
        if gap is not None and self._rate:  # most can be joined before the cost of placing them
            spans = merge(spans, gap / self._rate / self._magnified)
        placed = [(self.place(since), self.place(until)) for since, until in spans]
        marks = []
        for left, right in placed if gap is None else merge(placed, gap):
            if round(right, 3) >= 0 and round(left, 3) <= 100:
                left, cut = max(left, 0), " cut" if round(right, 3) > 100 else ""
                marks.append(Mark(round(left, 3), round(max(min(right, 100) - left, 0), 3), style + cut))
        return marks

    def folds(self) -> list[Mark]:
        folded = list(zip(self.times[1:-1:2], self.times[2::2], strict=True))
        if folded and (self.places[2] - self.places[1]) * self._magnified < _NARROWEST_FOLD:
            label = f"{len(folded):,} folds, {format_duration(length(folded))} in all"
            return [mark._replace(label=label) for mark in self.marks(folded, "", gap=_FOLD_WIDTH)]
        return [
            mark._replace(label=format_duration(length([fold]))) for fold in folded for mark in self.marks([fold], "")
        ]

    def ticks(self) -> list[Mark]:
        """Round offsets from the start, beginning again after each fold."""
        return [tick for index in range(0, len(self.times), 2) for tick in self._ticks_of(index)]

    def _ticks_of(self, index: int) -> Iterator[Mark]:
        origin, rate = self.place(self.times[index]), self._rate * self._magnified
        left, right = max(origin, 0), min(self.place(self.times[index + 1]), 100)
        if right - left < _TICK_SPACING / 3:
            return

        def label(offset: float) -> str:
            return "+" * bool(index) + _format_offset(offset)

        def has_room(interval: float) -> bool:
            last = math.floor((right - origin) / rate / interval)
            longest = max(len(label(max(step, 0) * interval)) for step in (last - 1, last))
            return interval * rate >= max(_TICK_SPACING, longest * _CHARACTER_WIDTH)

        interval = next(filter(has_room, _INTERVALS), _INTERVALS[-1])
        for step in count(math.ceil((left - origin) / rate / interval - 1e-6)):
            place, text = origin + step * interval * rate, label(step * interval)
            if place + len(text) * _CHARACTER_WIDTH > right:
                return
            yield Mark(round(max(place, 0), 3), label=text)


def _format_offset(milliseconds: float) -> str:
    """With every unit that it needs, so that close ticks far from the start still differ: 2h 5m 1.25s."""
    rest, parts = round(milliseconds, 3), []
    if rest < _SECOND:
        return f"{rest:g}ms" if rest else "0"
    for unit, size in (("d", _DAY), ("h", _HOUR), ("m", _MINUTE)):
        whole, rest = divmod(rest, size)
        parts += [f"{whole:.0f}{unit}"] if whole else []
    return " ".join([*parts, *([f"{round(rest / _SECOND, 6):.8g}s"] if rest else [])])
