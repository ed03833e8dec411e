"""What the forms of every action share."""

from collections.abc import Callable
from datetime import datetime
from functools import wraps

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from access.audit import LONGEST_REASON, Actor
from access.rules import ScopedRequest, View
from db.fields import ID_PATTERN, new_id
from runs.control import Refused
from ui.forms import MomentField


def actor_of(request: ScopedRequest) -> Actor:
    reason = forms.CharField(required=False, max_length=LONGEST_REASON).clean(request.POST.get("reason"))
    return request.actor(reason)


def request_id_of(request: ScopedRequest, field: str = "request_id") -> str:
    """A form names its request, so that sending it twice acts once."""
    return forms.RegexField(f"^{ID_PATTERN}$", required=False, strip=True).clean(request.POST.get(field)) or new_id()


def seen_at_of(request: ScopedRequest) -> datetime | None:
    """When the page that sent this form was drawn."""
    seen_at: datetime | None = MomentField(required=False).clean(request.POST.get("seen_at"))
    return seen_at


def shows_refusal(title: str) -> Callable[[View], View]:
    """For an action with no form to go back to: its refusal is a page of its own."""

    def decorate(view: View) -> View:
        @wraps(view)
        def act(request: ScopedRequest, **arguments: object) -> HttpResponse:
            try:
                return view(request, **arguments)
            except Refused as refusal:
                return render(request, "error.html", {"title": title, "message": refusal}, status=refusal.status)

        return act

    return decorate
