"""What the forms of every action share."""

from datetime import datetime

from django import forms

from access.audit import CONSOLE, LONGEST_REASON, Actor
from access.rules import ScopedRequest


def actor_of(request: ScopedRequest) -> Actor:
    reason = forms.CharField(required=False, max_length=LONGEST_REASON).clean(request.POST.get("reason"))
    return Actor(request.environment, CONSOLE, reason)


def seen_at_of(request: ScopedRequest) -> datetime | None:
    """When the page that sent this form was drawn."""
    seen_at: datetime | None = forms.DateTimeField(required=False).clean(request.POST.get("seen_at"))
    return seen_at
