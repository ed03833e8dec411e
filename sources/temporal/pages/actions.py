"""The forms of Temporal's own actions on a run."""

from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.store import EventRefused
from runs.control import Refused
from runs.lookups import one_run
from runs.pages.acting import actor_of, request_id_of
from sources.temporal.control import audited
from sources.temporal.control.standing import why_not_on


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def terminate(request: ScopedRequest, run_id: str) -> HttpResponse:
    return _form(request, run_id, "terminate", lambda _: audited.terminate_run(actor_of(request), run_id))


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def signal(request: ScopedRequest, run_id: str) -> HttpResponse:
    def send(typed: dict[str, Any]) -> None:
        audited.signal_run(actor_of(request), run_id, typed["name"], typed["arguments"], typed["request_id"])

    return _form(request, run_id, "signal", send)


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def query(request: ScopedRequest, run_id: str) -> HttpResponse:
    def ask(typed: dict[str, Any]) -> str:
        return audited.query_run(actor_of(request), run_id, typed["name"], typed["arguments"])

    return _form(request, run_id, "query", ask)


def _form(request: ScopedRequest, run_id: str, action: str, do: Callable[[dict[str, Any]], str | None]) -> HttpResponse:
    """An action that has an answer shows it under the form. Any other goes back to the run."""
    run, posted, status = one_run(request.environment, run_id).for_table().get(), request.POST, 200
    context: dict[str, Any] = {
        "run": run,
        "why_not": why_not_on(run, action),
        "name": posted.get("other", "").strip() or posted.get("name", ""),
        "arguments": posted.get("arguments", "[]"),
        "reason": posted.get("reason", ""),
        "request_id": request_id_of(request),
    }
    if request.method == "POST":
        try:
            if (answer := do(context)) is None:
                return redirect("run", request.environment.name, run_id)
            context["answer"] = answer
        except (EventRefused, Refused) as refusal:
            context["refusal"], status = refusal, refusal.status
    if action != "terminate" and not context["why_not"]:
        context |= _handlers(run_id, action, context["name"])
    return render(request, f"temporal/{action}.html", context, status=status)


def _handlers(run_id: str, kind: str, chosen: str) -> dict[str, Any]:
    from sources.temporal.control.messages import list_handlers

    try:
        handlers = list_handlers(run_id, kind)
    except Refused as refusal:
        return {"why_no_names": refusal, "other": chosen}
    return {"handlers": handlers, "other": "" if any(one.name == chosen for one in handlers) else chosen}
