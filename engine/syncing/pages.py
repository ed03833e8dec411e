"""The buttons of the Apps pages."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from engine.syncing.actions import InvalidUrl, remove_app, sync_for
from runs.models import App, Source
from runs.pages.apps import render_apps
from ui.lookups import first_or_404


@requires_role(Role.OPERATOR)
@require_POST
def sync(request: ScopedRequest, app_id: int | None = None) -> HttpResponse:
    url = request.POST.get("url", "") if app_id is None else _get_app(request, app_id).url
    try:
        result = sync_for(request.actor(), url)
    except InvalidUrl as error:
        return render_apps(request, typed_url=url, problem=str(error))
    is_from_app = app_id and ("from_app" in request.POST or "from_app" in request.GET)
    page, arguments = ("app", [app_id]) if is_from_app else ("apps", [])
    return redirect(reverse(page, args=[request.environment.name, *arguments], query={"sync": result.id}))


@requires_role(Role.OPERATOR)
@require_POST
def remove(request: ScopedRequest, app_id: int) -> HttpResponse:
    remove_app(request.actor(), _get_app(request, app_id))
    return redirect("apps", request.environment.name)


def _get_app(request: ScopedRequest, app_id: int) -> App:
    apps = request.environment.apps.filter(id=app_id, source=Source.ENGINE)
    return first_or_404(apps, f"The engine has no app with the id {app_id} in {request.environment.name}.")
