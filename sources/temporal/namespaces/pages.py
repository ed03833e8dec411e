"""The Temporal parts of the Apps pages."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role, requires_site_admin
from sources.temporal.models import Namespace
from sources.temporal.namespaces.actions import add_namespace, change_namespace, remove_namespace
from sources.temporal.namespaces.forms import NamespaceForm
from ui.formats import MOST_COUNTED, capped
from ui.forms import posted, render_form
from ui.fragments import wants_fragment
from ui.lookups import first_or_404

_UNREAD_SHOWN = 5


@requires_role(Role.VIEWER)
@require_GET
def namespace_list(request: ScopedRequest) -> HttpResponse:
    namespaces = request.environment.namespaces.live().select_related("app").order_by("name", "address")
    return render(request, "namespaces/_list.html", {"standings": [_standing(one) for one in namespaces]})


@requires_role(Role.VIEWER)
@require_GET
def app_panel(request: ScopedRequest, app_id: int) -> HttpResponse:
    """Empty for an app that has no namespace."""
    namespace = request.environment.namespaces.filter(app=app_id).select_related("app").first()
    if namespace is None:
        return HttpResponse()
    unread = namespace.executions.filter(failures__gt=0).values("workflow_id", "error")
    context = {**_standing(namespace), "app": namespace.app, "unread": unread[:_UNREAD_SHOWN]}
    return render(request, "namespaces/_panel.html", context)


# A Temporal that asks for no key is open to whoever chooses its address, whichever environment's workflows it runs.
@requires_site_admin
@require_http_methods(["GET", "POST"])
def edit(request: ScopedRequest, namespace_id: int | None = None) -> HttpResponse:
    """Posted by htmx, it only tries the connection. One that cannot be reached may still be saved."""
    namespace = Namespace(environment=request.environment) if namespace_id is None else _get(request, namespace_id)
    form = NamespaceForm(posted(request), namespace)
    problem = form.try_connection() if form.is_valid() else None
    if form.is_bound and wants_fragment(request):
        return render(request, "namespaces/_trial.html", {"form": form, "problem": problem})
    if not form.is_valid():
        return render_form(request, "namespaces/edit.html", form, namespace=namespace)
    actor = request.actor()
    if namespace_id is None:
        namespace = add_namespace(actor, form.settings)
    else:
        change_namespace(actor, namespace, form.settings)
    return redirect("app", request.environment.name, namespace.app_id)


@requires_role(Role.ADMIN)
@require_POST
def remove(request: ScopedRequest, namespace_id: int) -> HttpResponse:
    remove_namespace(request.actor(), _get(request, namespace_id))
    return redirect("apps", request.environment.name)


def _get(request: ScopedRequest, namespace_id: int) -> Namespace:
    missing = f"There is no Temporal namespace with the id {namespace_id} in {request.environment.name}."
    return first_or_404(request.environment.namespaces.live().filter(id=namespace_id), missing)


def _standing(namespace: Namespace) -> dict[str, object]:
    due = namespace.executions.filter(is_backfill=True, due_at__isnull=False, failures=0)
    backlog = due[: MOST_COUNTED + 1].count()
    return {
        "namespace": namespace,
        "backlog": capped(backlog) if backlog else "",
        "unread_count": namespace.executions.filter(failures__gt=0)[:MOST_COUNTED].count(),
    }
