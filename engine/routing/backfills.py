"""Runs the ticks that were missed."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from access.audit import Actor
from engine.routing.schedules import timer_event
from events.store import store_events
from runs.actions.many import why_not_invoke
from runs.actions.pausing import lock_function
from runs.control import Refused
from runs.models import Function, Tick
from runs.models.ticks import TickQuerySet
from ui.formats import counted

MOST_AT_ONCE = 1_000


def missed_between(function: Function, since: datetime | None, until: datetime | None) -> TickQuerySet:
    """Both ends count."""
    edges = {"due_at__gte": since, "due_at__lte": until}
    return Tick.objects.filter(function=function, state=Tick.State.MISSED, **{k: v for k, v in edges.items() if v})


@transaction.atomic
def backfill(actor: Actor, function: Function, since: datetime | None, until: datetime | None) -> int:
    """The oldest `MOST_AT_ONCE` of the missed ticks in the range. Returns how many; none is taken twice."""
    if reason := why_not_invoke(function):
        raise Refused(reason)
    lock_function(function)
    ticks = list(missed_between(function, since, until).order_by("due_at", "cron")[:MOST_AT_ONCE])
    if not ticks:
        return 0
    # Schedules that tick together make one run, however long ago the other's was.
    together = function.ticks.filter(due_at__range=(ticks[0].due_at, ticks[-1].due_at), event__isnull=False)
    event_ids, events, now = dict(together.values_list("due_at", "event")), [], timezone.now()
    for tick in ticks:
        if tick.due_at not in event_ids:
            events.append(timer_event(actor.environment.id, tick, tick.due_at, tick.due_at))
            event_ids[tick.due_at] = events[-1].id
        tick.state, tick.fired_at, tick.event_id = Tick.State.BACKFILLED, now, event_ids[tick.due_at]
    Tick.objects.bulk_create(
        ticks, update_conflicts=True, update_fields=["state", "fired_at", "event"], unique_fields=["id"]
    )
    store_events(events)
    span = f"{ticks[0].due_at:%Y-%m-%d %H:%M} to {ticks[-1].due_at:%Y-%m-%d %H:%M} UTC"
    summary = f"Backfill {counted(len(ticks), 'missed tick')} of {function.key}, from {span}"
    actor.record("backfill", summary, [("function", function.id)])
    return len(ticks)
