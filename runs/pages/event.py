"""One event: its payload, what it did and why, and ways to send it again."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from db.fields import ID_PATTERN, new_id
from events import copies
from events.actions import send_again
from events.models import Event
from events.store import EventRefused
from runs.events.effects import Effects, effects_of
from runs.events.names import Listeners, closest_name
from runs.lookups import get_event
from runs.why.repeats import why_event_repeated
from ui.fragments import go_to, wants_fragment
from ui.responses import json_download

_NEW_ID = forms.RegexField(f"^{ID_PATTERN}$", error_messages={"invalid": "Reload the page and send it again."})


@requires_role(Role.VIEWER)
@require_GET
def event_page(request: ScopedRequest, event_id: str) -> HttpResponse:
    event = get_event(request.environment, event_id)
    if "download" in request.GET:
        return _download(event, request.GET["download"])
    effects = effects_of(event)
    if "follow" in request.GET and effects.runs:
        # An invocation starts exactly one run, which is what the person came to see.
        return go_to(request, reverse("run", args=[request.environment.name, effects.runs[0].id]))
    context = _describe(request, event, effects) | {"diagnoses": why_event_repeated(request.environment, effects.runs)}
    if wants_fragment(request):
        return render(request, "events/_effects.html", context)
    context |= {
        "not_sendable": copies.why_not_sendable(event),
        "needs_file": copies.needs_file(event),
        "new_id": new_id(),
    }
    return render(request, "events/detail.html", context)


@requires_role(Role.VIEWER)
@require_GET
def preview(request: ScopedRequest, event_id: str) -> HttpResponse:
    """What an event's row opens to."""
    event = get_event(request.environment, event_id)
    return render(request, "events/_preview.html", _describe(request, event, effects_of(event)))


@requires_role(Role.OPERATOR)
@require_POST
def resend(request: ScopedRequest, event_id: str) -> HttpResponse:
    """The page chose the new event's id, so a form that arrives twice sends one event."""
    event = get_event(request.environment, event_id)
    try:
        sent_id = send_again(request.actor(), event, _NEW_ID.clean(request.POST.get("new_id")))
    except EventRefused as refusal:
        raise forms.ValidationError(str(refusal)) from None
    return redirect("event", request.environment.name, sent_id)


def _describe(request: ScopedRequest, event: Event, effects: Effects) -> dict[str, Any]:
    url = reverse("event", args=[request.environment.name, event.id])
    context = {"event": event, "event_url": url, "effects": effects}
    if effects.is_unheard:
        listeners = Listeners(request.environment)
        context["listeners"] = listeners.of(event.name)
        context["closest_name"] = not context["listeners"] and closest_name(request.environment, event.name, listeners)
    return context


def _download(event: Event, part: str) -> HttpResponse:
    match part:
        case "curl":
            return HttpResponse(copies.as_curl(event), content_type="text/plain; charset=utf-8")
        case "event":
            return json_download(copies.as_json(event), copies.file_name(event))
        case "extras":
            return json_download(event.extras or "{}", f"{event.id}-extras.json")
    return json_download(event.payload, f"{event.id}.json")
