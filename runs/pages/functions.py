"""The tabs of a function's page that need no charts."""

from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events import payloads
from events.models import Event
from events.store import EventRefused
from runs.actions import invoke_function, why_not_invoke
from runs.control import Refused, control_for
from runs.effects import with_runs
from runs.lookups import get_function
from ui.paging import PAGE_SIZE
from ui.responses import json_download


@requires_role(Role.VIEWER)
@require_GET
def configuration(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    # Without its entry point, whose URL may hold a password.
    registered = payloads.encode({key: value for key, value in function.config.items() if key != "steps"})
    if "download" in request.GET:
        return json_download(registered, f"function-{function.id}.json")
    context = {"function": function, "settings": control_for(function.app.source).describe(function)}
    return render(request, "functions/configuration.html", {**context, "registered": registered})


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
    page = ticks.page(request.GET.get("cursor"), PAGE_SIZE)
    return render(request, "functions/ticks.html", {"function": function, "page": page})
