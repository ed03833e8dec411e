from typing import Any

from django.core.exceptions import BadRequest
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_GET, require_http_methods

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.models import Event
from events.store import EventRefused
from runs.actions import invoke_function, why_not_invoke
from runs.control import Refused
from runs.effects import with_runs
from runs.figures import function_figures
from runs.filters import FunctionFilter
from runs.lookups import get_function
from runs.models import Function, Sync
from ui.filters import InvalidFilter
from ui.lists import DEFAULT_LAST, render_list
from ui.paging import PAGE_SIZE


@requires_role(Role.VIEWER)
@require_GET
def function_list(request: ScopedRequest) -> HttpResponse:
    environment = request.environment
    filters = FunctionFilter(request.GET, environment, DEFAULT_LAST)

    def load() -> dict[str, Any]:
        figures = function_figures(environment, filters.matches(), filters.range)
        return {
            "rows": [(row, _runs_query(row.function, filters)) for row in figures],
            "failing_syncs": Sync.objects.filter(environment=environment).failing(),
        }

    return render_list(request, "functions", filters, load)


def _runs_query(function: Function, filters: FunctionFilter) -> str:
    return urlencode({"app": function.app.name, "function": function.key, **filters.range_query()})


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def invoke(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    payload, error = request.POST.get("payload"), None
    if request.method == "POST":
        try:
            event_id = invoke_function(function, payload or "", Event.Origin.CONSOLE)
            return redirect(reverse("event", args=[request.environment.name, event_id], query={"follow": 1}))
        except (EventRefused, Refused) as refusal:
            error = str(refusal)
    context = {"function": function, "payload": payload or "{}", "error": error, "why_not": why_not_invoke(function)}
    return render(request, "functions/invoke.html", context, status=400 if error else 200)


@requires_role(Role.VIEWER)
@require_GET
def tick_list(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    ticks = function.ticks.prefetch_related(Prefetch("event", with_runs(Event.objects.for_table())))
    try:
        page = ticks.page(request.GET.get("cursor"), PAGE_SIZE)
    except InvalidFilter as error:
        raise BadRequest(str(error)) from None
    return render(request, "functions/ticks.html", {"function": function, "page": page})
