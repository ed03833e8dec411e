"""The overview, and the charts on a function's page."""

import json
import shlex
from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from insights.charts.dashboard import Dashboard
from insights.charts.plots import plot
from insights.charts.shapes import Chart, format_value
from runs.filters import FunctionScope
from runs.lookups import get_function
from runs.models import Function
from runs.pages.scope import scope_choices
from ui.lists import DEFAULT_LAST, render_list

_POLL_SECONDS = 10


@requires_role(Role.VIEWER)
@require_GET
def dashboard(request: ScopedRequest, function_id: int | None = None) -> HttpResponse:
    environment = request.environment
    filters = FunctionScope(request.GET, environment, DEFAULT_LAST)
    function = None if function_id is None else get_function(environment, function_id)
    if function:
        filters.fix_function(function)
    is_new = not function and not environment.runs.exists()

    def load() -> dict[str, Any]:
        context: dict[str, Any] = {}
        if functions := list(filters.matches()):
            board = Dashboard(filters, functions, function)
            if is_new and not board.headline().volume:
                return _first_steps(functions)
            charts: dict[str, Chart] = {name: getattr(board, name)() for name in board.CHARTS}
            cards = [
                (name, chart, None if chart.is_empty else plot(chart, board.axis)) for name, chart in charts.items()
            ]
            context |= {"headline": board.headline(), "cards": cards, "axis": board.axis}
        return context

    context = {"function": function} if function else scope_choices(environment)
    return render_list(request, "charts", filters, load, poll_seconds=2 if is_new else _POLL_SECONDS, **context)


def _first_steps(functions: list[Function]) -> dict[str, Any]:
    """In place of empty charts: what has been synced, and a command that starts one of them."""
    live = [function for function in functions if not function.archived_at]
    names = (trigger.get("event", "") for function in live for trigger in function.triggers)
    name = next((name for name in names if name and "*" not in name and not name.startswith("inngest/")), None)
    return {"synced": len(live), "first_event": name and shlex.quote(json.dumps({"name": name, "data": {}}))}


@requires_role(Role.VIEWER)
@require_GET
@gzip_page
def chart_table(request: ScopedRequest, name: str) -> HttpResponse:
    """A chart's figures as links, for the keyboard and for screen readers."""
    if name not in Dashboard.CHARTS:
        raise Http404(f"There is no chart named {name}.")
    filters = FunctionScope(request.GET, request.environment, DEFAULT_LAST)
    functions = list(filters.matches("own"))
    board = Dashboard(filters, functions, functions[0] if "own" in request.GET and functions else None)
    chart: Chart = getattr(board, name)()
    rows = [
        (
            label,
            [(format_value(series.values[period], series.whole.unit), series.hrefs[period]) for series in chart.series],
        )
        for period, label in enumerate(board.axis.labels)
        if any(series.values[period] for series in chart.series)
    ]
    context = {"name": name, "chart": chart, "rows": rows[::-1], "poll_seconds": _POLL_SECONDS}
    return render(request, "charts/_table_view.html", context)
