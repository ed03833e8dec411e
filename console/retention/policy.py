"""Choosing an environment's retention, knowing what will go."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from access.audit import Actor
from access.models import Environment
from events.models import Event
from runs.models import Retention, Run
from ui.formats import counted

LEAST_DAYS, MOST_DAYS = 1, 3_650  # a day outlasts the windows of idempotency and of event ids


@dataclass(frozen=True)
class Preview:
    """The counts are upper bounds: what is still needed stays."""

    days: int
    cutoff: datetime
    runs: int
    events: int

    @property
    def words(self) -> str:
        return f"up to {counted(self.runs, 'run')} and {counted(self.events, 'event')}"


class Unconfirmed(Exception):
    def __init__(self, preview: Preview) -> None:
        self.preview = preview


def preview_of(environment: Environment, days: int) -> Preview:
    cutoff = timezone.now() - timedelta(days=days)
    runs = Run.objects.filter(environment=environment, ended_at__lt=cutoff)
    events = Event.objects.filter(environment=environment, received_at__lt=cutoff)
    return Preview(days, cutoff, runs.count(), events.count())


@transaction.atomic
def set_retention(actor: Actor, days: int | None, is_confirmed: bool) -> None:
    """None keeps everything from now on. Keeping less than before must be confirmed. It waits for the batch in hand."""
    retention, _ = Retention.objects.select_for_update().get_or_create(environment=actor.environment)
    if days == retention.days:
        return
    summary = f"Keep history {_for_how_long(days)} instead of {_for_how_long(retention.days)}"
    if days is not None and (retention.days is None or days < retention.days):
        preview = preview_of(actor.environment, days)
        if not is_confirmed:
            raise Unconfirmed(preview)
        summary += f", deleting {preview.words}"
    retention.days, retention.lap_began_at, retention.caught_up_at = days, None, None
    retention.save()
    actor.record("retention", summary)


def _for_how_long(days: int | None) -> str:
    return "for ever" if days is None else f"for {counted(days, 'day')}"
