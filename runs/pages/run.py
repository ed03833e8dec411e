"""One run: its page and its actions."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST
from django.views.decorators.vary import vary_on_headers

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.models import Event
from runs.actions import Result, cancel_runs, replay_runs, why_not_cancel, why_not_replay
from runs.control import Refused
from runs.lookups import one_run
from runs.pages.pane import select_pane
from runs.steps import load_run
from runs.waterfall import draw
from runs.why import why_open
from ui.fragments import wants_fragment
from ui.responses import json_download

_REPLAYS_SHOWN = 5


@requires_role(Role.VIEWER)
@require_GET
@vary_on_headers("HX-Request")
def run_page(request: ScopedRequest, run_id: str) -> HttpResponse:
    context = _load(request, run_id)
    if "download" in request.GET:
        return json_download(context["pane"].text or "null", f"{run_id}-{context['pane'].tab}.json")
    return render(request, "runs/_run.html" if wants_fragment(request) else "runs/detail.html", context)


@requires_role(Role.OPERATOR)
@require_POST
def replay(request: ScopedRequest, run_id: str) -> HttpResponse:
    seen_at = forms.DateTimeField(required=False).clean(request.POST.get("seen_at"))
    return _show(request, run_id, replay_runs(one_run(request.environment, run_id), seen_at))


@requires_role(Role.OPERATOR)
@require_POST
def cancel(request: ScopedRequest, run_id: str) -> HttpResponse:
    return _show(request, run_id, cancel_runs(one_run(request.environment, run_id), "Cancelled from the console."))


def _show(request: ScopedRequest, run_id: str, result: Result) -> HttpResponse:
    try:
        return redirect("run", request.environment.name, result.only())
    except Refused as refusal:
        return render(request, "runs/detail.html", {**_load(request, run_id), "refusal": refusal}, status=409)


def _load(request: ScopedRequest, run_id: str) -> dict[str, Any]:
    run, steps = load_run(one_run(request.environment, run_id), with_payloads=False)
    event = Event.objects.for_table().filter(id=run.event_id).first()
    now = timezone.now()
    return {
        "run": run,
        "event": event,
        "now": now,
        "waterfall": draw(run, steps, now),
        "pane": select_pane(request, run, steps),
        "why": why_open(run, steps),
        "replays": run.replays.only("id", "status", "replay_of").order_by("-queued_at")[:_REPLAYS_SHOWN],
        "why_not_replay": why_not_replay(run),
        "why_not_cancel": why_not_cancel(run),
    }
