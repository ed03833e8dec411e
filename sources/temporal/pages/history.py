"""A run's raw event history: its tab, one event of it, and the whole as a file."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from runs.lookups import one_run
from runs.models import Run
from sources.temporal.models import Execution
from ui.responses import json_download

if TYPE_CHECKING:
    from temporalio.api.history.v1 import History

PAGE_SIZE = 100
_AFTER = forms.IntegerField(required=False, min_value=0, error_messages={"invalid": "after: Give an event's id."})


def load_history_tab(run: Run, query: QueryDict) -> dict[str, Any]:
    from sources.temporal.pages.raw_events import summarise

    events, after = _history(run).events, _AFTER.clean(query.get("after")) or 0
    later = [event for event in events if event.event_id > after]
    steps = dict(run.attempts.filter(latest=True).values_list("step_key", "name"))
    return {
        "events": [summarise(event, steps) for event in later[:PAGE_SIZE]],
        "event_count": len(events),
        "earlier": max(0, after - PAGE_SIZE) if after else None,
        "later": later[PAGE_SIZE - 1].event_id if len(later) > PAGE_SIZE else None,
        "last": (len(events) - 1) // PAGE_SIZE * PAGE_SIZE,
    }


def history_file(run: Run) -> HttpResponse:
    from google.protobuf.json_format import MessageToJson

    return json_download(MessageToJson(_history(run)), f"{run.external_id}_history.json")


@requires_role(Role.VIEWER)
@require_GET
def download(request: ScopedRequest, run_id: str) -> HttpResponse:
    return history_file(one_run(request.environment, run_id).get())


@requires_role(Role.VIEWER)
@require_GET
def event(request: ScopedRequest, run_id: str, event_id: int) -> HttpResponse:
    from sources.temporal.pages.raw_events import decoded_text

    events = _history(one_run(request.environment, run_id).get()).events
    if (found := next((one for one in events if one.event_id == event_id), None)) is None:
        raise Http404(f"This run has no event {event_id}.")
    if "download" in request.GET:
        return json_download(decoded_text(found), f"{run_id}-event-{event_id}.json")
    return render(request, "temporal/_event.html", {"text": decoded_text(found)})


def _history(run: Run) -> "History":
    from sources.temporal.control.asking import load_history

    if not Execution.objects.filter(run=run).exists():
        raise Http404("This run has no Temporal history.")
    return load_history(run.id)
