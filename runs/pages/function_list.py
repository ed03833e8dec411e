from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from runs.figures import Figures, list_figures
from runs.filters import FunctionFilter
from runs.links import RunLinks
from runs.models import Measure, Status, Sync
from runs.pages.scope import scope_choices
from runs.rollups.reading import Tally
from ui.lists import DEFAULT_LAST, render_list
from ui.sparklines import sparkline


@dataclass(frozen=True)
class Row:
    figures: Figures
    sparkline: str
    links: dict[str, str]


@requires_role(Role.VIEWER)
@require_GET
def function_list(request: ScopedRequest) -> HttpResponse:
    environment = request.environment
    filters = FunctionFilter(request.GET, environment, DEFAULT_LAST)

    def load() -> dict[str, Any]:
        window, listed = list_figures(filters)
        coarse, links = window.for_sparkline, RunLinks.of(environment, window)
        started = Tally(environment, Measure.STARTED, coarse).series("owner")
        failed = Tally(environment, Measure.STARTED, coarse, names=[Status.FAILED]).series("owner")
        rows = [
            Row(
                row,
                sparkline(started.get(row.function.id, [0]), failed.get(row.function.id, [])),
                links.for_function(row.function).for_figures(row.p90_ms),
            )
            for row in listed
        ]
        return {"rows": rows, "failing_syncs": Sync.objects.filter(environment=environment).failing()}

    return render_list(request, "functions", filters, load, **scope_choices(environment))
