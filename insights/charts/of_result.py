"""A query's result as a Plotly figure. Every mark is one row: nothing is summed, stacked or averaged."""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from insights.charts.choices import MOST_SERIES, NO_SPLIT, Choice, Columns
from insights.charts.plots import Plot, as_text
from ui.formats import counted

_MOST_NAMED_BARS, _MOST_BARS = 100, 1_000  # rows, beyond which bars are too slow to draw and too thin to read
_MOST_MARKERS, _MOST_TICKS = 120, 8
_BAR_HEIGHT, _BAR_GAP, _AXIS_HEIGHT = 16, 18, 56
_LONGEST_TICK, _LONGEST_HINT = 28, 80
_DAY_MS = 86_400_000

Place = float | datetime


class _Point(NamedTuple):
    place: Place
    label: str
    text: str | None  # the value, with all its digits


@dataclass(frozen=True)
class ResultChart:
    choice: Choice  # with its defaults filled in
    figure: Plot
    legend: list[tuple[str, str]]  # each series, with its colour
    notes: list[str]  # what was left out
    height: int | None  # if its bars need a certain room


def chart_of(columns: Columns, asked: Choice) -> ResultChart:
    choice, notes = columns.complete(asked), []
    is_bars, labels = choice.view == "bar", columns.cells(choice.label)
    groups: list[str | None] = [None] * len(labels) if choice.split == NO_SPLIT else columns.cells(choice.split)
    places = _places_on_scale(columns.kinds[choice.label], labels)
    if places and is_bars and len(set(zip(places, groups, strict=True))) < len(places):
        places = None  # bars at one place would hide each other
    is_named, drawn = places is None, choice
    if is_bars and is_named and 2 * len(labels) <= len(set(labels)) * len(set(groups)):
        # Most bars of most series would be missing, so each row is named by both columns instead.
        labels = [f"{_shown(label)}\n{_shown(group)}" for label, group in zip(labels, groups, strict=True)]
        groups, drawn = [None] * len(labels), replace(choice, split=NO_SPLIT)
    places = places or _places_in_order(labels, groups)

    if is_bars and len(places) > (most := _MOST_NAMED_BARS if is_named else _MOST_BARS):
        notes.append(f"The bars are the first {most:,} of {len(places):,} rows.")
        places = places[:most]
    if unplaced := places.count(None):
        notes.append(f"Left out: {counted(unplaced, 'row')} with no finite {choice.label}.")
    series = _series(columns, drawn, places, labels, groups)
    if len(series) > MOST_SERIES:
        notes.append(f"These are the {MOST_SERIES} largest of {len(series):,} series.")
        series = sorted(series, key=lambda one: -sum(abs(_number(point.text) or 0) for point in one[1]))[:MOST_SERIES]

    is_sideways = is_bars and is_named
    legend = [(name, f"series-{number}") for number, (name, _) in enumerate(series, 1)]
    traces = [
        _trace(name, points, colour, is_bars, is_sideways)
        for (name, points), (_, colour) in zip(series, legend, strict=True)
    ]
    ticks = {point.place: point.label for _, points in series for point in points}
    layout = {"barmode": "group", "bargap": 0.3, "dragmode": False, "hovermode": "closest", "margin": {"r": 24}}
    layout |= _sideways_axes(ticks) if is_sideways else _upright_axes(ticks, is_named)
    height = _AXIS_HEIGHT + len(ticks) * (_BAR_GAP + _BAR_HEIGHT * len(series)) if is_sideways else None
    return ResultChart(choice, {"data": traces, "layout": layout}, legend, notes, height)


def _number(text: str | None) -> float | None:
    with suppress(ValueError):
        if text and math.isfinite(number := float(text)):
            return number
    return None


def _moment(text: str | None) -> datetime | None:
    """By the user's own clock, since Plotly knows no time zones."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text or "")
        return timezone.make_naive(moment) if moment.tzinfo else moment
    return None


def _places_on_scale(kind: str, labels: list[str | None]) -> list[Place | None] | None:
    read = _moment if kind == "time" else _number
    places: list[Place | None] = [read(label) for label in labels] if kind in ("time", "number") else []
    return places if places.count(None) < len(places) else None


def _places_in_order(labels: list[str | None], groups: list[str | None]) -> list[Place | None]:
    """A label that repeats within one series takes a new place each time."""
    repeats = Counter[tuple[str | None, str | None]]()
    places: dict[tuple[str | None, int], int] = {}
    found: list[Place | None] = []
    for label, group in zip(labels, groups, strict=True):
        repeats[label, group] += 1
        found.append(places.setdefault((label, repeats[label, group]), len(places)))
    return found


def _series(
    columns: Columns, choice: Choice, places: list[Place | None], labels: list[str | None], groups: list[str | None]
) -> list[tuple[str, list[_Point]]]:
    found = defaultdict(list)
    for value in choice.values:
        for place, label, group, text in zip(places, labels, groups, columns.cells(value), strict=False):
            if place is not None:
                shown = str(place).removesuffix(" 00:00:00") if isinstance(place, datetime) else _shown(label)
                found[group, value].append(_Point(place, shown, text))
    return [
        (_series_name(choice, group, value), sorted(points, key=lambda point: point.place))
        for (group, value), points in found.items()
    ]


def _series_name(choice: Choice, group: str | None, value: str) -> str:
    if choice.split == NO_SPLIT:
        return value
    return _shown(group) if len(choice.values) == 1 else f"{_shown(group)}: {value}"


def _shown(text: str | None) -> str:
    return "NULL" if text is None else text or '""'


def _two_lines(label: str, longest: int = _LONGEST_HINT) -> str:
    return "<br>".join(as_text(line, longest) for line in label.split("\n", 1))


def _trace(name: str, points: list[_Point], colour: str, is_bars: bool, is_sideways: bool) -> Plot:
    along, across = "yx" if is_sideways else "xy"
    trace = {
        along: [str(point.place) if isinstance(point.place, datetime) else point.place for point in points],
        across: [_number(point.text) for point in points],
        "hovertext": [
            f"{_two_lines(point.label)}<br>{as_text(name)}: {as_text(_shown(point.text))}" for point in points
        ],
        "hovertemplate": "%{hovertext}<extra></extra>",
        "marker": {"color": f"--{colour}"},
    }
    if is_bars:
        return {**trace, "type": "bar", "orientation": "h" if is_sideways else "v"}
    mode = "lines+markers" if len(points) <= _MOST_MARKERS else "lines"
    return {**trace, "type": "scatter", "mode": mode, "line": {"color": f"--{colour}", "width": 1.5}}


def _named_ticks(ticks: dict[Place, str], every: int = 1) -> Plot:
    places = sorted(ticks)[::every]
    return {"tickvals": places, "ticktext": [_two_lines(ticks[place], _LONGEST_TICK) for place in places]}


def _sideways_axes(ticks: dict[Place, str]) -> Plot:
    """Names are easiest to read beside their bars."""
    names = {**_named_ticks(ticks), "autorange": "reversed", "showgrid": False, "tickfont": {"color": "--text"}}
    values = {"side": "top", "showgrid": True, "showline": False, "gridcolor": "--border", "rangemode": "tozero"}
    return {"xaxis": values, "yaxis": {**names, "rangemode": "normal"}}


def _upright_axes(ticks: dict[Place, str], is_named: bool) -> Plot:
    if is_named:
        names = _named_ticks(ticks, math.ceil(len(ticks) / _MOST_TICKS))
        return {"xaxis": {**names, "tickangle": -30, "ticklabeloverflow": "allow"}}
    days = [place for place in ticks if isinstance(place, datetime) and place.time() == datetime.min.time()]
    if len(days) == len(ticks) and (max(days) - min(days)).days < _MOST_TICKS:
        return {"xaxis": {"dtick": _DAY_MS, "tickformat": "%-d %b"}}  # no ticks at noon
    return {}
