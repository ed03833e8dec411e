"""The event browser. It shows what each event did, so it needs the runs."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods
from django_htmx.http import HttpResponseClientRedirect

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.actions import send_typed_event
from events.filters import EventFilter
from events.models import Event
from events.store import EventRefused
from runs.effects import effects_of, with_runs
from runs.lookups import get_event
from runs.models import Function
from ui.fragments import wants_fragment
from ui.lists import DEFAULT_LAST, render_list
from ui.paging import keyset_page
from ui.responses import json_download


@requires_role(Role.VIEWER)
@require_GET
def event_list(request: ScopedRequest) -> HttpResponse:
    filters = EventFilter(request.GET, request.environment, DEFAULT_LAST)

    def load() -> dict[str, Any]:
        page = keyset_page(with_runs(filters.matches("cursor").for_table()), "received_at", request.GET.get("cursor"))
        return {"page": page, "any_at_all": bool(page.items) or filters.queryset.exists()}

    labels = request.environment.webhooks.order_by("label").values_list("label", flat=True).distinct()
    return render_list(request, "events", filters, load, webhook_labels=[] if wants_fragment(request) else list(labels))


@requires_role(Role.VIEWER)
@require_GET
def event_page(request: ScopedRequest, event_id: str) -> HttpResponse:
    event = get_event(request.environment, event_id)
    if "download" in request.GET:
        return json_download(event.payload, f"{event.id}.json")
    effects = effects_of(event)
    if "follow" in request.GET and effects.runs:
        # An invocation starts exactly one run, which is what the person came to see.
        url = reverse("run", args=[request.environment.name, effects.runs[0].id])
        return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
    template = "events/_effects.html" if wants_fragment(request) else "events/detail.html"
    return render(request, template, {"event": event, "webhook": event.webhook, "effects": effects})


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def send(request: ScopedRequest) -> HttpResponse:
    name, payload, error = request.POST.get("name", "").strip(), request.POST.get("payload", "{}"), None
    if request.method == "POST":
        try:
            event_id = send_typed_event(request.environment, name, payload, Event.Origin.CONSOLE)
            return redirect("event", request.environment.name, event_id)
        except EventRefused as refusal:
            error = str(refusal)
    triggers = Function.objects.of(request.environment).filter(archived_at=None).values_list("triggers", flat=True)
    names = {trigger.get("event", "") for own in triggers for trigger in own}
    known_names = sorted(name for name in names if name and not name.startswith("inngest/"))
    context = {"name": name, "payload": payload, "error": error, "known_names": known_names}
    return render(request, "events/send.html", context, status=400 if error else 200)
