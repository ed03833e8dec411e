"""A run's timings as rows of bars, with the axis above them and the totals."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from runs.models import OPEN_STATUSES, Run, Status
from runs.waterfall.axis import SHORTEST_FOLD, Axis, Mark, long_gaps
from runs.waterfall.outline import Line, open_lines, outline
from runs.waterfall.timings import Phase, Span, Timing, length, merge
from runs.waterfall.tree import Step, mark_critical_path, nest
from ui.formats import format_duration, milliseconds_between

_LIVE_WIDTH = 94  # leaves room for the line that says "now"
_MOST_BARS, _BAR_GAP = 60, 1.5
_VERBS = {
    "queue": "queued",
    "work": "ran",
    "whole": "lasted",
    "backoff": "backed off",
    "sleep": "slept",
    "wait": "waited",
}
_TELLING_FIRST = [Status.RUNNING, Status.RETRYING, *OPEN_STATUSES, Status.FAILED, Status.CANCELLED, Status.COMPLETED]


@dataclass(frozen=True)
class View:
    """What the reader has asked to see."""

    zoom: Span | None = None
    true_scale: bool = False
    find: str = ""
    opened: Collection[str] = ()  # ids of rows
    shown: Collection[tuple[str, int]] = ()  # steps, each with an attempt or 0, that no closed row may hide


@dataclass(frozen=True)
class Row:
    line: Line
    level: int
    status: str
    milliseconds: float | None
    bars: list[Mark]
    summary: str  # the bars in words
    is_critical: bool = False
    badge: str = ""


class Totals(NamedTuple):
    """Each moment counts once, under the first of these that was going on."""

    running: float
    queued: float
    backing_off: float
    paused: float


@dataclass(frozen=True)
class Waterfall:
    rows: list[Row]
    axis: Axis
    ticks: list[Mark]
    folds: list[Mark]
    now: list[Mark]  # one mark while the run is open and the present is in view
    totals: Totals
    step_count: int
    kept_count: int
    can_fold: bool
    has_critical_path: bool


def draw(run: Run, timings: list[Timing], now: datetime, view: View) -> Waterfall:
    own_end = _offset(run, run.ended_at or now)
    # Spans from elsewhere may lie outside their run.
    times = [time for one in timings for time in (one.queued, one.started, one.ended) if time is not None]
    start, end = min([0, *times]), max([0, own_end, *times])
    steps = nest(timings, end)
    mark_critical_path(steps, run.status)
    # Where nothing runs side by side, the path is every step, and marking it would say nothing.
    has_path = not all(step.is_critical or step.latest.kept_from for step in steps)

    before_start = _before_start(run, own_end)
    spans = _spans_by_kind([*before_start, *(phase for step in steps if not step.holds_pause for phase in step.phases)])
    if run.status == Status.RUNNING and all(step.latest.status not in OPEN_STATUSES for step in steps):
        # The step that is executing has no name until it answers.
        spans["work"].append((max([_offset(run, run.started_at or now), *(step.ended for step in steps)]), end))
    pauses = spans["sleep"] + spans["wait"]
    # A short pause that is over stays to scale, even beside a long one.
    short = [(since, until) for since, until in pauses if until - since < SHORTEST_FOLD and until < end]
    gaps = long_gaps((start, end), [*spans["work"], *spans["queue"], *short])
    axis = Axis((start, end), [] if view.true_scale else gaps, view.zoom, _LIVE_WIDTH if run.is_open else 100)

    top, *lines = open_lines(outline(run.function.name, steps, view.find, view.opened, view.shown))
    return Waterfall(
        [_run_row(top[0], run, before_start, own_end, axis), *(_row(*line, axis, end, has_path) for line in lines)],
        axis,
        axis.ticks(),
        axis.folds(),
        axis.marks([(end, end)], "now") if run.is_open else [],
        _totals(run, [spans["work"], spans["queue"], spans["backoff"], pauses]),
        len(steps),
        sum(1 for step in steps if step.latest.kept_from),
        bool(gaps),
        has_path,
    )


def _offset(run: Run, moment: datetime) -> float:
    return milliseconds_between(run.queued_at, moment) or 0


def _before_start(run: Run, end: float) -> list[Phase]:
    started = _offset(run, run.started_at) if run.started_at else end
    due = min(max(_offset(run, run.scheduled_at), 0), started) if run.scheduled_at else 0
    return [phase for phase in ((0, due, "wait"), (due, started, "queue")) if phase[0] < phase[1]]


def _spans_by_style(phases: Iterable[Phase]) -> dict[str, list[Span]]:
    spans = defaultdict(list)
    for since, until, style in phases:
        spans[style].append((since, until))
    return spans


def _spans_by_kind(phases: Iterable[Phase]) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = defaultdict(list)
    for style, own in _spans_by_style(phases).items():
        spans[style.partition(" ")[0]] += own
    return spans


def _totals(run: Run, layers: list[list[Span]]) -> Totals:
    covered: list[Span] = []
    totals = []
    for layer in layers:
        before, covered = length(covered), merge(covered + layer)
        totals.append(length(covered) - before)
    # The run's own figure also has its last call, which is no step. Lists and charts use that one.
    return Totals(totals[0] if run.active_ms is None else run.active_ms, *totals[1:])


def _run_row(line: Line, run: Run, before_start: list[Phase], end: float, axis: Axis) -> Row:
    started = _offset(run, run.started_at) if run.started_at else None
    whole = [] if started is None else [(started, max(started, end), f"whole {run.status}")]
    lasted = length(phase[:2] for phase in whole) if whole else None
    lasted = lasted if run.duration_ms is None else run.duration_ms  # a source may count from before the start
    return Row(line, 1, run.status, lasted, _bars([*before_start, *whole], axis), _in_words([*before_start, *whole]))


def _row(line: Line, level: int, axis: Axis, end: float, has_path: bool) -> Row:
    members = line.members() if line.is_group else [line]
    attempts = [member.attempt for member in members if member.attempt]
    steps = [member.step for member in members if member.step and not member.attempt]
    phases = [phase for attempt in attempts for phase in attempt.phases(end)]
    phases += [phase for step in steps for phase in step.phases]
    statuses = {attempt.outcome for attempt in attempts} | {step.latest.status for step in steps}
    status = next(status for status in _TELLING_FIRST if status in statuses)
    critical = [_own_span(step) for step in steps if has_path and step.is_critical]

    if line.is_group:
        lasted = max(phase[1] for phase in phases) - min(phase[0] for phase in phases) if phases else None
        badge = "" if line.is_range else f"{len(members):,} steps"
    else:
        lasted = (line.attempt or steps[0].latest).lasted(end)
        badge = f"{steps[0].latest.number:,} attempts" if steps and steps[0].latest.number > 1 else ""
    bars = _bars(phases, axis, line.is_group) + axis.marks(critical, "path", _BAR_GAP)
    return Row(line, level, status, lasted, bars, _in_words(phases), bool(critical), badge)


def _own_span(step: Step) -> Span:
    return (step.phases[0][0], step.phases[-1][1]) if step.phases else (step.began, step.ended)


def _bars(phases: list[Phase], axis: Axis, is_group: bool = False) -> list[Mark]:
    """Work is drawn over what is not, and failures over all."""
    gap = _BAR_GAP if is_group or len(phases) > _MOST_BARS else None
    bars = [bar for style, spans in _spans_by_style(phases).items() for bar in axis.marks(spans, style, gap)]
    return sorted(bars, key=lambda bar: (bar.style.startswith(("work", "whole")), "failed" in bar.style))


def _in_words(phases: list[Phase]) -> str:
    spans = _spans_by_kind(phases)
    if spans["work"] and not spans["queue"]:
        spans["queue"].append((0, 0))
    parts = [f"{verb} {format_duration(length(spans[kind]))}" for kind, verb in _VERBS.items() if spans[kind]]
    return ", ".join(parts).capitalize()
