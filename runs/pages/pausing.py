"""Pausing and resuming, on a function's page. A GET is the content of the confirmation."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from access.models import Role
from access.rules import ScopedRequest, requires_role
from runs.actions import resuming
from runs.actions.pausing import held_runs, pause_function, why_not_pause
from runs.lookups import get_function
from runs.pages.acting import actor_of, shows_refusal
from ui.formats import MOST_COUNTED


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
@shows_refusal("Not paused")
def pause(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    if request.method == "GET":
        return render(request, "functions/_pause.html", {"function": function, "why_not": why_not_pause(function)})
    pause_function(actor_of(request), function)
    return redirect("function", request.environment.name, function.id)


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
@shows_refusal("Not resumed")
def resume(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    if request.method == "GET":
        held = held_runs(function).count() if function.paused_at else 0
        context = {"function": function, "held": held, "clearing": resuming.clearing_of(function)}
        return render(request, "functions/_resume.html", context)
    clearing = resuming.resume(actor_of(request), function, cancel_held=request.POST.get("held") == "cancel")
    if clearing:
        return redirect("bulk", request.environment.name, clearing.id)
    return redirect("function", request.environment.name, function.id)


@requires_role(Role.VIEWER)
@require_GET
def held(request: ScopedRequest, function_id: int) -> HttpResponse:
    """The part of the notice that changes."""
    function = get_function(request.environment, function_id)
    count = held_runs(function)[: MOST_COUNTED + 1].count()
    context = {"function": function, "held": min(count, MOST_COUNTED), "is_more": count > MOST_COUNTED}
    return render(request, "functions/_held.html", {**context, "clearing": resuming.clearing_of(function)})
