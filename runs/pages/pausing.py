"""Pausing and resuming, on a function's page. A GET is the content of the confirmation."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from access.models import Role
from access.rules import ScopedRequest, requires_role
from runs.actions import resuming
from runs.actions.pausing import held_runs, pause_function, why_not_pause
from runs.control import Refused
from runs.lookups import get_function
from runs.pages.acting import actor_of

_MOST_COUNTED = 10_000


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def pause(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    if request.method == "GET":
        return render(request, "functions/_pause.html", {"function": function, "why_not": why_not_pause(function)})
    try:
        pause_function(actor_of(request), function)
    except Refused as refusal:
        return _refuse(request, "Not paused", refusal)
    return redirect("function", request.environment.name, function.id)


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def resume(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    if request.method == "GET":
        held = held_runs(function).count() if function.paused_at else 0
        context = {"function": function, "held": held, "clearing": resuming.clearing_of(function)}
        return render(request, "functions/_resume.html", context)
    try:
        clearing = resuming.resume(actor_of(request), function, cancel_held=request.POST.get("held") == "cancel")
    except Refused as refusal:
        return _refuse(request, "Not resumed", refusal)
    if clearing:
        return redirect("bulk", request.environment.name, clearing.id)
    return redirect("function", request.environment.name, function.id)


@requires_role(Role.VIEWER)
@require_GET
def held(request: ScopedRequest, function_id: int) -> HttpResponse:
    """The part of the notice that changes."""
    function = get_function(request.environment, function_id)
    count = held_runs(function)[: _MOST_COUNTED + 1].count()
    context = {"function": function, "held": min(count, _MOST_COUNTED), "is_more": count > _MOST_COUNTED}
    return render(request, "functions/_held.html", {**context, "clearing": resuming.clearing_of(function)})


def _refuse(request: ScopedRequest, title: str, refusal: Refused) -> HttpResponse:
    return render(request, "error.html", {"title": title, "message": refusal}, status=409)
