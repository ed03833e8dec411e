from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST
from django.views.decorators.vary import vary_on_headers

from access.models import Role
from access.rules import ScopedRequest, requires_role
from runs.bulk import lifecycle
from runs.bulk.forms import ConfirmationForm
from runs.bulk.reports import Report, get_action, started_actions
from runs.bulk.scope import read_verb, runs_by_filter, runs_by_id
from runs.control import Refused
from runs.filters import RunFilter
from runs.models import BulkAction
from ui.formats import MOST_COUNTED, capped
from ui.forms import render_form
from ui.fragments import wants_fragment


@requires_role(Role.VIEWER)
@require_GET
def action_list(request: ScopedRequest) -> HttpResponse:
    page = started_actions(request.environment, request.GET.get("cursor"))
    return render(request, "bulk/_table.html" if wants_fragment(request) else "bulk/list.html", {"page": page})


@requires_role(Role.VIEWER)
@require_GET
def count(request: ScopedRequest) -> HttpResponse:
    """For the offer to select every match. The confirmation has the exact number."""
    found = RunFilter(request.GET, request.environment).matches().values("id")[: MOST_COUNTED + 1].count()
    return HttpResponse(capped(found))


@requires_role(Role.OPERATOR)
@require_POST
def draft(request: ScopedRequest) -> HttpResponse:
    """Takes `runs`, their ids with spaces between, or else `query`, their filters."""
    environment, verb = request.environment, read_verb(request.POST)
    if "runs" in request.POST:
        runs, query = runs_by_id(environment, request.POST["runs"].split()), ""
    else:
        query = request.POST.get("query", "")
        runs = runs_by_filter(environment, QueryDict(query))
    return redirect("bulk", environment.name, lifecycle.draft(request.actor(), verb, runs, query).id)


@requires_role(Role.VIEWER)
@require_GET
@vary_on_headers("HX-Request")
def action_page(request: ScopedRequest, action_id: str) -> HttpResponse:
    action = get_action(request.environment, action_id)
    if action.state == BulkAction.State.DRAFT:
        return _confirmation(request, action, ConfirmationForm(None, action))
    report, only = Report(action), request.GET.get("result", "")
    context = {
        "action": action,
        "report": report,
        "only": only,
        "page": report.results(only, request.GET.get("cursor")),
    }
    return render(request, "bulk/_progress.html" if wants_fragment(request) else "bulk/detail.html", context)


@requires_role(Role.OPERATOR)
@require_POST
def start(request: ScopedRequest, action_id: str) -> HttpResponse:
    action = get_action(request.environment, action_id)
    form = ConfirmationForm(request.POST, action)
    if action.state == BulkAction.State.DRAFT:
        try:
            if form.is_valid():
                form.start(request.actor(), action)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        if form.errors:
            return _confirmation(request, action, form)
    return redirect("bulk", request.environment.name, action.id)


@requires_role(Role.OPERATOR)
@require_POST
def stop(request: ScopedRequest, action_id: str) -> HttpResponse:
    action = get_action(request.environment, action_id)
    if action.is_running:
        lifecycle.stop(request.actor(), action.id)
    return redirect("bulk", request.environment.name, action.id)


def _confirmation(request: ScopedRequest, action: BulkAction, form: ConfirmationForm) -> HttpResponse:
    may_rerun = action.verb == BulkAction.Verb.REPLAY and not lifecycle.has_completed_runs(action)
    return render_form(request, "bulk/confirm.html", form, action=action, report=Report(action), may_rerun=may_rerun)
