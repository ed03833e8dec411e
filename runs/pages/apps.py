from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from runs.models import App, Sync
from ui.formats import public_url
from ui.fragments import wants_fragment

_SYNCS_SHOWN = 30


@requires_role(Role.VIEWER)
@require_GET
def app_list(request: ScopedRequest) -> HttpResponse:
    return render_apps(request)


def render_apps(request: ScopedRequest, typed_url: str = "", problem: str = "") -> HttpResponse:
    """`?sync=` names the result of a sync that the person has just asked for."""
    syncs = Sync.objects.filter(environment=request.environment)
    apps = App.objects.filter(environment=request.environment).with_functions().order_by("name")
    latest = {sync.app_id: sync for sync in syncs.order_by("app", "-checked_at").distinct("app")}
    result_id = forms.IntegerField(required=False).clean(request.GET.get("sync"))
    result = syncs.filter(id=result_id).select_related("app").first() if result_id else None
    context = {
        "apps": [(app, latest.get(app.id)) for app in apps],
        "syncs": syncs.page(request.GET.get("cursor", ""), _SYNCS_SHOWN),
        "failing_syncs": [sync for sync in syncs.failing() if sync != result],
        "result": result,
        "typed_url": public_url(result.url) if result and result.error else typed_url,
        "problem": problem,
    }
    template = "apps/_content.html" if wants_fragment(request) else "apps/list.html"
    return render(request, template, context, status=400 if problem else 200)
