"""The waterfall's geometry: a pure function from a run's steps to bars placed in percentages."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta

from runs.models import Attempt, Run, Status
from runs.steps import Step
from ui.formats import format_duration, milliseconds_between

Span = tuple[datetime, datetime]

_MILLISECOND = timedelta(milliseconds=1)
_SHORTEST_FOLD = timedelta(seconds=10)
_FOLD_WIDTH, _ALL_FOLDS_WIDTH = 9.0, 54.0
_TICK_SPACING = 14.0
_PAUSES: dict[str, str] = {Attempt.Kind.SLEEP.value: "sleep", **dict.fromkeys(Attempt.WAITS, "wait")}


@dataclass(frozen=True)
class Mark:
    left: float
    width: float
    style: str = ""
    label: str = ""


@dataclass(frozen=True)
class Row:
    name: str
    status: str
    milliseconds: float | None
    bars: list[Mark]
    step_key: str = ""  # empty for the run's own row
    number: int | None = None  # set for the row of a single attempt
    attempt_count: int = 1

    @property
    def level(self) -> int:
        return 1 + bool(self.step_key) + bool(self.number)


@dataclass(frozen=True)
class Waterfall:
    rows: list[Row]
    ticks: list[Mark]
    folds: list[Mark]


class Axis:
    """Time, with each long idle stretch folded to a fixed width so that it cannot swamp the work around it."""

    def __init__(self, start: datetime, end: datetime, busy: list[Span]) -> None:
        end = max(end, start + _MILLISECOND)
        idle = _gaps(start, end, busy)
        active = end - start - sum((until - since for since, until in idle), timedelta())
        folded = [(since, until) for since, until in idle if until - since > max(_SHORTEST_FOLD, active)]
        shown = end - start - sum((until - since for since, until in folded), timedelta())
        fold_width = min(_FOLD_WIDTH, _ALL_FOLDS_WIDTH / len(folded)) if folded else 0
        self._width_per_ms = (100 - fold_width * len(folded)) / max(shown / _MILLISECOND, 1)

        # Alternately the edges of a stretch drawn to scale and of a fold.
        self._times = [start, *(edge for fold in folded for edge in fold), end]
        self._places = [0.0]
        for index, (since, until) in enumerate(zip(self._times, self._times[1:], strict=False)):
            width = fold_width if index % 2 else (until - since) / _MILLISECOND * self._width_per_ms
            self._places.append(self._places[-1] + width)

    def place(self, moment: datetime) -> float:
        index = bisect_right(self._times, moment) - 1
        if not 0 <= index < len(self._times) - 1:
            return 0 if index < 0 else self._places[-1]
        share = (moment - self._times[index]) / (self._times[index + 1] - self._times[index])
        return self._places[index] + share * (self._places[index + 1] - self._places[index])

    def mark(self, since: datetime, until: datetime, style: str, word: str = "") -> Mark:
        left = self.place(since)
        label = f"{word} {format_duration((until - since) / _MILLISECOND)}".strip()
        return Mark(round(left, 3), round(max(0, self.place(until) - left), 3), style, label)

    def folds(self) -> list[Mark]:
        return [
            self.mark(self._times[index], self._times[index + 1], "") for index in range(1, len(self._times) - 1, 2)
        ]

    def ticks(self) -> list[Mark]:
        """Round offsets from the start, beginning again after each fold."""
        interval = _round_up(_TICK_SPACING / self._width_per_ms)
        spacing = interval * self._width_per_ms
        ticks = []
        for index in range(0, len(self._times), 2):
            room = self._places[index + 1] - self._places[index] - _TICK_SPACING / 2  # the label needs the rest
            for count in range(math.floor(room / spacing) + 1):
                label = ("+" if index else "") + (format_duration(count * interval) if count else "0")
                ticks.append(Mark(round(self._places[index] + count * spacing, 3), 0, label=label))
        return ticks


def draw(run: Run, steps: list[Step], now: datetime) -> Waterfall:
    end = run.ended_at or now
    attempts = [attempt for step in steps for attempt in step.attempts]
    busy = [
        (began, attempt.ended_at or end)
        for attempt in attempts
        if (began := attempt.queued_at or attempt.started_at)
        # A short pause stays to scale, even beside a long one.
        and (attempt.kind not in _PAUSES or (attempt.ended_at and attempt.ended_at - began < _SHORTEST_FOLD))
    ]
    if run.status == Status.RUNNING:  # the step that is executing has no name until it answers
        busy.append((max((attempt.ended_at or end for attempt in attempts), default=run.started_at or end), end))
    axis = Axis(run.queued_at, end, busy)

    run_bars = [axis.mark(run.queued_at, run.started_at or end, "queue", "Queued")]
    if run.started_at:
        run_bars.append(axis.mark(run.started_at, end, f"whole {run.status}", "Lasted"))
    rows = [Row(run.function.name, run.status, milliseconds_between(run.started_at, end), run_bars)]
    for step in steps:
        latest, own_bars = step.latest, [_bars(attempt, axis, end) for attempt in step.attempts]
        every_bar = [bar for bars in own_bars for bar in bars]
        lasted = _lasted(latest, end)
        rows.append(Row(latest.name, latest.status, lasted, every_bar, latest.step_key, None, len(step.attempts)))
        if len(step.attempts) > 1:
            rows += [
                Row(f"Attempt {one.number}", one.outcome, _lasted(one, end), bars, one.step_key, one.number)
                for one, bars in zip(step.attempts, own_bars, strict=True)
            ]
    return Waterfall(rows, axis.ticks(), axis.folds())


def _bars(attempt: Attempt, axis: Axis, end: datetime) -> list[Mark]:
    until = attempt.ended_at or end
    if attempt.kind in _PAUSES:
        style = _PAUSES[attempt.kind]
        return [axis.mark(attempt.started_at or until, until, style, "Slept" if style == "sleep" else "Waited")]
    bars = []
    if attempt.queued_at:
        bars.append(axis.mark(attempt.queued_at, attempt.started_at or until, "queue", "Queued"))
    if attempt.started_at:
        bars.append(axis.mark(attempt.started_at, until, f"work {attempt.outcome}", "Ran"))
    if attempt.wake_at:
        bars.append(axis.mark(until, min(attempt.wake_at, end), "backoff", "Backed off"))
    return bars


def _lasted(attempt: Attempt, end: datetime) -> float | None:
    if attempt.duration_ms is not None:
        return attempt.duration_ms
    return milliseconds_between(attempt.started_at, attempt.ended_at or end) or None


def _gaps(start: datetime, end: datetime, busy: list[Span]) -> list[Span]:
    gaps, reached = [], start
    for since, until in [*sorted(busy), (end, end)]:
        if min(since, end) > reached:
            gaps.append((reached, min(since, end)))
        reached = max(reached, until)
    return gaps


def _round_up(milliseconds: float) -> float:
    """To a length that reads well on an axis."""
    unit = next((unit for unit in (86_400_000, 3_600_000, 60_000) if milliseconds > unit / 2), 1)
    scale = unit * 10 ** max(0, math.floor(math.log10(milliseconds / unit)))
    return float(next(scale * factor for factor in (1, 2, 5, 10) if scale * factor >= milliseconds))
