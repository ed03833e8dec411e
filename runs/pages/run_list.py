from typing import Any

from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.models import Event
from runs.filters import RunFilter
from runs.models import Function, RunQuerySet, Status
from ui.lists import DEFAULT_LAST, render_list
from ui.paging import keyset_page


@requires_role(Role.VIEWER)
@require_GET
def run_list(request: ScopedRequest) -> HttpResponse:
    filters = RunFilter(request.GET, request.environment, DEFAULT_LAST)

    def load() -> dict[str, Any]:
        page = keyset_page(_as_rows(filters.matches("cursor")), "queued_at", request.GET.get("cursor"))
        # The open runs on the reader's screen, which newer ones may have pushed off the first page.
        watched = set(request.headers.get("X-Open-Rows", "").split()) - {run.id for run in page.items}
        return {
            "page": page,
            "watched": _as_rows(filters.queryset.filter(id__in=watched)),
            "any_at_all": bool(page.items) or filters.queryset.exists(),
        }

    functions = Function.objects.of(request.environment)
    choices = {
        "statuses": Status.values,
        "chosen_statuses": request.GET.getlist("status"),
        "function_keys": functions.order_by("key").values_list("key", flat=True).distinct(),
        "app_names": functions.order_by("app__name").values_list("app__name", flat=True).distinct(),
    }
    return render_list(request, "runs", filters, load, **choices)


def _as_rows(runs: RunQuerySet) -> RunQuerySet:
    return runs.for_table().annotate(trigger=Subquery(Event.objects.filter(id=OuterRef("event")).values("name")))
