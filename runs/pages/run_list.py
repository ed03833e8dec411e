from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.models import Event
from runs.control import control_for
from runs.filters import RunFilter
from runs.lookups import get_function
from runs.models import Run, Status
from runs.pages.scope import scope_choices
from runs.why.holdups import load_holdups
from ui.lists import DEFAULT_LAST, render_list, rows_on_screen


@requires_role(Role.VIEWER)
@require_GET
def run_list(request: ScopedRequest, function_id: int | None = None) -> HttpResponse:
    filters = RunFilter(request.GET, request.environment, DEFAULT_LAST)

    def load() -> dict[str, Any]:
        page = filters.page(request.GET.get("cursor"))
        # The open runs on the reader's screen, which newer ones may have pushed off the first page.
        watched_ids = rows_on_screen(request) - {run.id for run in page.items}
        watched = list(filters.queryset.filter(id__in=watched_ids).for_table())
        _describe(page.items + watched)
        return {"page": page, "watched": watched, "any_at_all": bool(page.items) or filters.queryset.exists()}

    context: dict[str, Any] = {"statuses": Status.values, "chosen_statuses": request.GET.getlist("status")}
    context["selection_template"] = "bulk/_selection.html"
    if function_id is None:
        return render_list(request, "runs", filters, load, **context, **scope_choices(request.environment))
    function = get_function(request.environment, function_id)
    filters.fix_function(function)
    return render_list(request, "runs", filters, load, **context, function=function)


def _describe(runs: list[Run]) -> None:
    """Gives each its `trigger`, `holdup` and `idle_words`."""
    events = Event.objects.filter(id__in={run.event_id for run in runs}).values_list("id", "name", "external_id")
    names = {event_id: (name, external_id) for event_id, name, external_id in events}
    stopped_at = load_holdups(runs)
    for run in runs:
        control, named = control_for(run.source), names.get(run.event_id or "")
        trigger = named and control.trigger_words(*named)
        vars(run).update(trigger=trigger, holdup=stopped_at.get(run.id), idle_words=control.idle_words(run))
