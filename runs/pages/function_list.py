from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_GET

from access.models import Environment, Role
from access.rules import ScopedRequest, requires_role
from runs.figures import Figures, load_figures
from runs.filters import FunctionFilter
from runs.links import RunLinks
from runs.models import Measure, Status, Sync
from runs.pages.scope import scope_choices
from runs.ranking import rank_functions
from runs.rollups.reading import Tally
from ui.lists import DEFAULT_LAST, render_list, rows_on_screen
from ui.paging import PAGE_SIZE
from ui.periods import Window
from ui.sparklines import sparkline


@dataclass(frozen=True)
class Row:
    id: str
    figures: Figures
    sparkline: str
    links: dict[str, str]


@requires_role(Role.VIEWER)
@require_GET
def function_list(request: ScopedRequest) -> HttpResponse:
    environment = request.environment
    filters = FunctionFilter(request.GET, environment, DEFAULT_LAST)

    def load() -> dict[str, Any]:
        window, figures = load_figures(filters, "cursor")
        page = rank_functions(filters, figures, request.GET.get("cursor"), PAGE_SIZE)
        # Those on the reader's screen, which may be from a later page or no longer belong in the list.
        watched_ids = rows_on_screen(request) - {_row_id(row) for row in page.items}
        watched = [row for row in figures if _row_id(row) in watched_ids]
        rows = _rows(environment, window, page.items + watched)
        return {
            "page": page,
            "rows": rows[: len(page.items)],
            "watched": rows[len(page.items) :],
            "failing_now": sorted((row for row in figures if row.is_failing_now), key=lambda row: -row.retrying),
            "failing_syncs": Sync.objects.filter(environment=environment).failing(),
        }

    return render_list(request, "functions", filters, load, **scope_choices(environment))


def _rows(environment: Environment, window: Window, figures: list[Figures]) -> list[Row]:
    coarse, links = window.for_sparkline, RunLinks.of(environment, window)
    owners = [row.function.id for row in figures]
    by_outcome = Tally(environment, Measure.STARTED, coarse, owners).series("both")
    series = defaultdict(list)
    for (owner, _), counts in by_outcome.items():
        series[owner].append(counts)
    started = {owner: list(map(sum, zip(*own, strict=True))) for owner, own in series.items()}
    return [
        Row(
            _row_id(row),
            row,
            sparkline(started.get(row.function.id, [0]), by_outcome.get((row.function.id, Status.FAILED), [])),
            links.for_function(row.function).for_figures(row.p90_ms),
        )
        for row in figures
    ]


def _row_id(row: Figures) -> str:
    return f"function-{row.function.id}"
