"""The event browser's lists, and sending an event. They show what each event did, so they need the runs."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.actions import send_typed_event
from events.filters import EventFilter
from events.models import Event
from events.store import EventRefused
from runs.events.effects import may_change, with_runs
from runs.events.names import Listeners, names_containing
from runs.events.volumes import VolumeFilter, volumes_by_name
from ui.fragments import wants_fragment
from ui.lists import DEFAULT_LAST, render_list, rows_on_screen
from ui.paging import keyset_page

_NAMES_SUGGESTED = 20


@requires_role(Role.VIEWER)
@require_GET
def event_list(request: ScopedRequest) -> HttpResponse:
    filters = EventFilter(request.GET, request.environment, DEFAULT_LAST)

    def load() -> dict[str, Any]:
        page = keyset_page(with_runs(filters.matches("cursor").for_table()), "received_at", request.GET.get("cursor"))
        watched_ids = rows_on_screen(request) - {event.id for event in page.items}
        watched = list(with_runs(filters.queryset.filter(id__in=watched_ids).for_table()))
        for event in page.items + watched:
            vars(event)["may_change"] = may_change(event)
        return {"page": page, "watched": watched, "any_at_all": bool(page.items) or filters.queryset.exists()}

    labels = request.environment.webhooks.order_by("label").values_list("label", flat=True).distinct()
    return render_list(request, "events", filters, load, webhook_labels=[] if wants_fragment(request) else list(labels))


@requires_role(Role.VIEWER)
@require_GET
def name_list(request: ScopedRequest) -> HttpResponse:
    filters = VolumeFilter(request.GET, request.environment, DEFAULT_LAST)

    def load() -> dict[str, Any]:
        events = filters.matches("cursor")
        volumes = volumes_by_name(filters, request.GET.get("cursor", ""))
        return {
            "volumes": volumes,
            "page": volumes.page,
            "range_query": urlencode(volumes.window.query()),
            "any_at_all": bool(volumes.name_count) or events.exists(),
        }

    return render_list(request, "events/names", filters, load, poll_seconds=5)


@requires_role(Role.VIEWER)
@require_GET
def name_options(request: ScopedRequest) -> HttpResponse:
    names = names_containing(request.environment, request.GET.get("name", "").strip(), _NAMES_SUGGESTED)
    return render(request, "events/_name_options.html", {"names": names})


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def send(request: ScopedRequest) -> HttpResponse:
    name, payload, error = request.POST.get("name", "").strip(), request.POST.get("payload", "{}"), None
    if request.method == "POST":
        try:
            event_id = send_typed_event(request.actor(), name, payload, Event.Origin.CONSOLE)
            return redirect("event", request.environment.name, event_id)
        except EventRefused as refusal:
            error = str(refusal)
    context = {"name": name, "payload": payload, "error": error, "names": Listeners(request.environment).names}
    return render(request, "events/send.html", context, status=400 if error else 200)
