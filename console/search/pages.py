from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from console.search.matches import named, with_id
from console.search.timeline import TimelineFilter, run_entries, sole_subject, timeline
from events.models import Event
from runs.models import Run
from ui.fragments import go_to, wants_fragment
from ui.lists import render_list, rows_on_screen

_NAMES_SUGGESTED, _NAMES_LISTED = 5, 12


class _Found(Exception):
    """The search means one thing, so there is no list to show."""


@requires_role(Role.VIEWER)
@require_GET
def search_page(request: ScopedRequest) -> HttpResponse:
    environment, text, cursor = request.environment, request.GET.get("q", "").strip(), request.GET.get("cursor")
    filters = TimelineFilter(request.GET, environment, default_last="all")

    def load() -> dict[str, Any]:
        if not text:
            filters.matches("cursor")
            return {}
        if subject := with_id(environment, text):
            raise _Found(subject)
        page = timeline(filters, environment, cursor)
        # Not while someone types in this page's own box, on the way to a longer text.
        if not cursor and not wants_fragment(request) and (subject := sole_subject(page, text)):
            raise _Found(subject)
        watched = run_entries(environment, rows_on_screen(request) - {entry.place.id for entry in page.items})
        return {"page": page, "watched": watched, "named": None if cursor else named(environment, text, _NAMES_LISTED)}

    try:
        return render_list(request, "search", filters, load, text=text, poll_seconds=10)
    except _Found as found:
        return go_to(request, _url_of(request, found.args[0]))


@requires_role(Role.VIEWER)
@require_GET
def suggestions(request: ScopedRequest) -> HttpResponse:
    """Payloads are not searched on each key: half a term can be far slower to find than all of it."""
    environment, text = request.environment, request.GET.get("q", "").strip()
    context: dict[str, Any] = {"text": text}
    if text and (subject := with_id(environment, text)):
        context["run" if isinstance(subject, Run) else "event"] = subject
    elif text:
        context["named"] = named(environment, text, _NAMES_SUGGESTED)
        try:
            TimelineFilter.base_filters["q"].field.clean(text)
        except ValidationError as error:
            context["problem"] = " ".join(error.messages)
    return render(request, "search/_suggestions.html", context)


def _url_of(request: ScopedRequest, subject: Run | Event) -> str:
    return reverse("run" if isinstance(subject, Run) else "event", args=[request.environment.name, subject.id])
