"""Charts as Plotly figures. They are plain dictionaries, since Plotly's own classes take longer than the queries.

`static/js/charts.js` adds the theme, turns each `--token` into its colour, and follows a point's `customdata`.
"""

from typing import Any

from insights.charts.shapes import Chart, Series, format_value
from insights.charts.time_axis import TimeAxis

Plot = dict[str, Any]

# Plotly reads tags and `%{…}` in any text, and these entities.
_AS_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "%": "&#37;", "$": "&#36;"})
_LONGEST_TEXT = 60
_DASHES = {"p50": "solid", "p90": "5px,2px", "p99": "1.5px,2px"}
_SPREAD_OPACITY = (1, 0.55, 0.25)
_TIME_UNITS = (("h", 3_600_000), ("min", 60_000), ("s", 1000))
_LABEL_ROOM = 0.08  # of the axis, for each line's end label


def plot(chart: Chart, axis: TimeAxis) -> Plot:
    if chart.kind == "donut":
        return _donut(chart)
    if chart.kind in ("ranked", "spread"):
        return _ranks(chart)
    return _over_time(_bars(chart, axis) if chart.kind == "bars" else _lines(chart, axis), axis)


def as_text(text: str, longest: int = _LONGEST_TEXT) -> str:
    return (text if len(text) <= longest else f"{text[: longest - 1]}…").translate(_AS_TEXT)


def _donut(chart: Chart) -> Plot:
    pie = {
        "type": "pie",
        "hole": 0.68,
        "sort": False,
        "direction": "clockwise",
        "textinfo": "none",
        "labels": [one.name for one in chart.slices],
        "values": [one.value for one in chart.slices],
        "customdata": [one.href for one in chart.slices],
        "marker": {"colors": [f"--{one.colour}" for one in chart.slices], "line": {"color": "--surface", "width": 1}},
        "hovertemplate": "%{label}: %{value:,} (%{percent})<extra></extra>",
    }
    total = sum(one.value or 0 for one in chart.slices)
    middle = {"showarrow": False, "x": 0.5, "y": 0.5}
    notes = [
        {**middle, "text": f"{total:,}", "yshift": 8, "font": {"size": 20, "weight": 600, "color": "--text"}},
        {**middle, "text": "run" if total == 1 else "runs", "yshift": -13},
    ]
    return {"data": [pie], "layout": {"annotations": notes, "margin": dict.fromkeys("lrtb", 8)}}


def _ranks(chart: Chart) -> Plot:
    """Only the bars. Names and figures are the table that the plot lies on."""
    bars: list[Plot] = []
    for place, first in enumerate(chart.ranks[0].bars):
        figures = [rank.bars[place] for rank in chart.ranks]
        opacity = _SPREAD_OPACITY[place] if chart.kind == "spread" else 1
        bars.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": first.name,
                "x": [one.value for one in figures],
                "y": list(range(len(figures))),
                "width": 0.44,
                "customdata": [one.href for one in figures],
                "hovertext": [one.text for one in figures],
                "hovertemplate": f"{first.name}: %{{hovertext}}<extra></extra>",
                "marker": {"color": f"--{first.colour}", "opacity": opacity, "cornerradius": 2},
            }
        )
    if chart.kind == "spread":  # each percentile carries on from the one before, so that each can be pointed at
        for wider, narrower in zip(bars[:0:-1], bars[-2::-1], strict=True):
            wider["x"] = [outer - inner for outer, inner in zip(wider["x"], narrower["x"], strict=True)]
    layout = {
        "barmode": "stack",
        "hovermode": "closest",
        "margin": dict.fromkeys("lrtb", 0),
        "xaxis": {"visible": False, "rangemode": "nonnegative", "fixedrange": True},
        "yaxis": {"visible": False, "range": [len(chart.ranks) - 0.5, -0.5]},
    }
    return {"data": bars, "layout": layout}


def _trace(series: Series, axis: TimeAxis, scale: float = 1) -> Plot:
    unit = series.whole.unit
    return {
        "name": as_text(series.whole.name),
        "x": axis.labels,
        "y": [None if value is None else round(value / scale, 6) for value in series.values],
        "customdata": [
            None if value is None else href for value, href in zip(series.values, series.hrefs, strict=True)
        ],
        "hovertext": [format_value(value, unit) for value in series.values],
        "hovertemplate": "%{hovertext}",
    }


def _bars(chart: Chart, axis: TimeAxis) -> Plot:
    opacity = [1 if period < axis.unfinished else 0.45 for period in range(axis.window.count)]
    # With any outline at all, Plotly stops snapping the bars to pixels, which makes their gaps uneven.
    marker = {"opacity": opacity, "line": {"width": 0.02, "color": "--surface"}}
    bars = [
        {**_trace(series, axis), "type": "bar", "marker": {**marker, "color": f"--{series.whole.colour}"}}
        for series in chart.series
    ]
    stacks = zip(*(series.values for series in chart.series), strict=True)
    highest = max(sum(filter(None, stack)) for stack in stacks)
    # Counts are whole numbers, and their axis has some height even when they are all zero.
    counts = {"dtick": 1, "range": [0, max(highest, 1) * 1.1]} if highest < 5 else {"tickformat": "~s"}
    return {"data": bars, "layout": {"barmode": "stack", "bargap": 0.2, "yaxis": counts}}


def _lines(chart: Chart, axis: TimeAxis) -> Plot:
    highest = max(value for series in chart.series for value in series.values if value is not None) or 1
    suffix, scale = next(((suffix, scale) for suffix, scale in _TIME_UNITS if highest >= 2 * scale), ("ms", 1))
    top = 1.08 * highest / scale
    lines, labels, room = [], [], 0.0
    for series in chart.series:
        trace = _trace(series, axis, scale)
        around = [None, *series.values, None]
        # A point with a gap on both sides has no line to show it.
        sizes = [
            4 if before is None and after is None else 0 for before, after in zip(around, around[2:], strict=False)
        ]
        line = {"color": f"--{series.whole.colour}", "width": 1.5, "dash": _DASHES[series.whole.name]}
        lines.append({**trace, "type": "scatter", "mode": "lines+markers", "line": line, "marker": {"size": sizes}})
        height = max(room, next(value for value in reversed(trace["y"]) if value is not None))
        room = height + _LABEL_ROOM * top
        labels.append({"text": trace["name"], "y": height, "x": 1, "xref": "paper", "xanchor": "left"})
    layout = {
        "annotations": [{**label, "showarrow": False} for label in labels],
        "yaxis": {"ticksuffix": suffix, "range": [0, max(top, room)]},
        "margin": {"r": 32},
    }
    return {"data": lines, "layout": layout}


def _over_time(figure: Plot, axis: TimeAxis) -> Plot:
    layout = figure["layout"]
    layout["meta"] = {"edges": [edge.isoformat() for edge in axis.edges]}
    layout["xaxis"] = {
        "type": "category",
        "categoryarray": axis.labels,
        "range": [-0.5, axis.window.count - 0.5],
        "tickvals": list(axis.ticks),
        "ticktext": list(axis.ticks.values()),
    }
    if axis.syncs:
        line = {"color": "--border-strong", "width": 1, "dash": "dot"}
        across = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "line": line}
        layout["shapes"] = [{**across, "x0": period, "x1": period} for period in axis.syncs]
        layout["yaxis2"] = {"overlaying": "y", "visible": False, "range": [0, 1], "fixedrange": True}
        marks = {
            "type": "scatter",
            "mode": "markers",
            "name": "Synced",
            "x": [axis.labels[period] for period in axis.syncs],
            "y": [1] * len(axis.syncs),
            "yaxis": "y2",
            "cliponaxis": False,
            "marker": {"symbol": "triangle-down", "size": 8, "color": "--muted"},
            "customdata": [axis.syncs_url] * len(axis.syncs),
            "hovertext": ["<br>".join(map(as_text, lines)) for lines in axis.syncs.values()],
            "hovertemplate": "%{hovertext}",
        }
        figure["data"].append(marks)
    return figure
