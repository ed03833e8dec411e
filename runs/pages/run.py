"""One run: its page and its actions."""

from functools import partial
from typing import Any

from django.core.exceptions import BadRequest
from django.db import transaction
from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import HttpResponseStopPolling, reswap

from access.models import Role
from access.rules import ScopedRequest, requires_role
from db.queries import snapshot
from events.models import Event
from runs.actions.many import why_not_cancel, why_not_edit, why_not_replay
from runs.control import Refused, Tab, control_for
from runs.lookups import one_run
from runs.models import Attempt, Run, RunQuerySet, Status
from runs.pages.pane import BadSelection, Pane, select_pane
from runs.pages.trace import trace_context
from runs.why.answers import diagnose_run
from ui.fragments import wants_fragment
from ui.responses import json_download

_RELATIVES_SHOWN = _MODELS_SHOWN = 3


@requires_role(Role.VIEWER)
@require_GET
@vary_on_headers("HX-Request", "HX-Target")
@snapshot()
def run_page(request: ScopedRequest, run_id: str) -> HttpResponse:
    """htmx asks for the pane, or for everything else, so that neither is redrawn for the other's sake."""
    context = _select(request, run_id)
    run, pane = context["run"], context["pane"]
    if "download" in request.GET:
        if pane is None:
            raise BadRequest(context["bad_selection"])
        return _download(pane, request.GET["download"])
    if not wants_fragment(request):
        return render(request, "runs/detail.html", _describe(request, context), status=200 if pane else 400)
    if request.htmx.target != "pane":
        return render(request, "runs/_run.html", _describe(request, context))
    if pane and request.GET.get("version") == str(pane.version):
        return HttpResponse(status=204) if run.is_open else reswap(HttpResponseStopPolling(), "none")
    return render(request, "runs/_pane.html", context, status=200 if pane else 400)


@snapshot()
def show_refusal(request: ScopedRequest, run_id: str, refusal: Refused) -> HttpResponse:
    context = _describe(request, _select(request, run_id))
    return render(request, "runs/detail.html", {**context, "refusal": refusal}, status=refusal.status)


def _download(pane: Pane, part: str) -> HttpResponse:
    name, text = ("earlier-outputs", pane.earlier and pane.earlier.text) if part == "earlier" else (pane.tab, pane.text)
    return json_download(text or "null", f"{pane.run.id}-{name}.json")


def _select(request: ScopedRequest, run_id: str) -> dict[str, Any]:
    run = one_run(request.environment, run_id).for_table().get()
    run.environment = request.environment
    context = {"run": run, "now": timezone.now(), "run_url": reverse("run", args=[request.environment.name, run.id])}
    # Whether or not it has ended: the pane is not drawn again when it does.
    context["control"] = control = control_for(run.source)
    context["why_not_rerun"] = control.why_not("rerun", run.function)
    try:
        return {**context, "pane": select_pane(run, request.GET)}
    except BadSelection as problem:
        return {**context, "pane": None, "bad_selection": str(problem)}


def _describe(request: ScopedRequest, context: dict[str, Any]) -> dict[str, Any]:
    run, pane, control = context["run"], context["pane"], context["control"]
    if run.is_open:
        transaction.on_commit(partial(control.heed_viewing, run))  # outside the snapshot, in which a write could fail
    tabs, facts = control.tabs(run), control.facts(run)
    named = [fact.run.id for fact in facts if fact.run]  # the source has its own word for how they are related
    tab = _chosen_tab(tabs, request.GET.get("view"))
    return {
        **context,
        **(tab.load(run, request.GET) if tab else {}),
        **_count_steps(run),
        "tabs": tabs,
        "source_tab": tab,
        "facts": facts,
        "actions": control.actions(run),
        **trace_context(run, request.GET, (pane.step_key, pane.number) if pane else ("", 0), context["now"]),
        "event": Event.objects.for_table().filter(id=run.event_id).first(),
        "parent": Run.objects.for_table().filter(id=run.parent_id).first(),
        "children": _newest(Run.objects.filter(parent=run)),
        "replays": _newest(Run.objects.filter(replay_of=run).exclude(id__in=named)),
        "replay_of_id": None if run.replay_of_id in named else run.replay_of_id,
        "diagnoses": diagnose_run(run),
        "why_not_replay": why_not_replay(run),
        "why_not_edit": why_not_edit(run),
        "why_not_cancel": why_not_cancel(run),
    }


def _chosen_tab(tabs: list[Tab], name: str | None) -> Tab | None:
    tab = next((tab for tab in tabs if tab.name == name), None)
    if name and not tab:
        raise Http404(f'This run has no view named "{name[:50]}".')
    return tab


def _count_steps(run: Run) -> dict[str, Any]:
    is_failed_span = Q(kind=Attempt.Kind.SPAN, status=Status.FAILED, latest=True)
    telling = run.attempts.filter(is_failed_span | Q(model__isnull=False))
    rows = list(telling.values_list("model").annotate(failed=Count("run", filter=is_failed_span)).order_by("model"))
    models = [model for model, _ in rows if model]
    return {
        "failed_spans": sum(failed for _, failed in rows),
        "models": models[:_MODELS_SHOWN],
        "more_models": len(models[_MODELS_SHOWN:]),
    }


def _newest(runs: RunQuerySet) -> dict[str, Any]:
    shown = list(runs.for_table().order_by("-queued_at", "-id")[: _RELATIVES_SHOWN + 1])
    return {"shown": shown[:_RELATIVES_SHOWN], "total": len(shown) > _RELATIVES_SHOWN and runs.count()}
