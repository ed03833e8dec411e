from datetime import datetime
from typing import Any

from django import forms
from django.db.models import F, Max
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from runs.figures import of_last_run
from runs.models import App, Function, Sync
from runs.models.apps import SyncQuerySet
from ui.formats import public_url
from ui.fragments import wants_fragment
from ui.lookups import first_or_404

_SYNCS_SHOWN = 30


@requires_role(Role.VIEWER)
@require_GET
def app_list(request: ScopedRequest) -> HttpResponse:
    """`?moved=` names an app whose URL is put in the form, to be corrected."""
    moved = request.environment.apps.filter(id=forms.IntegerField(required=False).clean(request.GET.get("moved")))
    return render_apps(request, typed_url=public_url(moved.values_list("url", flat=True).first() or ""))


def render_apps(request: ScopedRequest, typed_url: str = "", problem: str = "") -> HttpResponse:
    syncs = Sync.objects.filter(environment=request.environment)
    apps = App.objects.filter(environment=request.environment).with_functions().order_by("name", "source")
    last_runs = _last_runs(request)
    latest, history = _latest_by_app(syncs), _history(request, syncs)
    result = history["result"]
    context = {
        **history,
        "apps": [(app, latest.get(app.id), last_runs.get(app.id)) for app in apps],
        "any_syncs": any(app.id in latest for app in apps),
        "failing_syncs": [sync for sync in syncs.failing() if sync != result],
        "typed_url": public_url(result.url) if result and result.error else typed_url,
        "problem": problem,
    }
    template = "apps/_content.html" if wants_fragment(request) else "apps/list.html"
    return render(request, template, context, status=400 if problem else 200)


@requires_role(Role.VIEWER)
@require_GET
def app_page(request: ScopedRequest, app_id: int) -> HttpResponse:
    apps = App.objects.filter(environment=request.environment, id=app_id)
    app = first_or_404(apps, f"There is no app with the id {app_id} in {request.environment.name}.")
    syncs = Sync.objects.filter(app=app)
    functions = app.functions.defer("config").order_by(F("archived_at").desc(nulls_first=True), "name")
    functions = functions.annotate(last_run_at=of_last_run("queued_at"))
    is_live = any(function.archived_at is None for function in functions)
    context = {
        **_history(request, syncs),
        "app": app,
        "latest": _latest_by_app(syncs).get(app.id),
        "functions": functions,
        "is_live": is_live,
        "is_diagnosed": is_live and app.can_sync,
    }
    return render(request, "apps/_app.html" if wants_fragment(request) else "apps/detail.html", context)


def _last_runs(request: ScopedRequest) -> dict[int, datetime]:
    """For each app, when its latest run was queued."""
    functions = Function.objects.filter(app__environment=request.environment).values("app")
    return dict(functions.annotate(at=Max(of_last_run("queued_at"))).values_list("app", "at"))


def _latest_by_app(syncs: SyncQuerySet) -> dict[int | None, Sync]:
    return {sync.app_id: sync for sync in syncs.standing().order_by("app", "-checked_at").distinct("app")}


def _history(request: ScopedRequest, syncs: SyncQuerySet) -> dict[str, Any]:
    """`?sync=` names the result of a sync that the person has just asked for. Its URL may serve another app by now."""
    result_id = forms.IntegerField(required=False).clean(request.GET.get("sync"))
    return {
        "syncs": syncs.page(request.GET.get("cursor", ""), _SYNCS_SHOWN),
        "result": request.environment.syncs.filter(id=result_id).select_related("app").first() if result_id else None,
    }
