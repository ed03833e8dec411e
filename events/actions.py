from django.db import DataError, IntegrityError, transaction
from msgspec.structs import replace

from access.audit import Actor
from db.errors import cause_of
from events.models import Event
from events.parsing import parse_typed_event
from events.store import EventRefused, NewEvent, store_events
from ui.formats import counted

_MOST_NAMED = 5


def send_events(events: list[NewEvent]) -> list[str]:
    """Commit the events and return their ids."""
    if refusal := store_requests([events])[0]:
        raise refusal
    return [event.id for event in events]


def send_as(actor: Actor, events: list[NewEvent]) -> list[str]:
    """As `send_events`, for a person or a token, whom the audit log then names."""
    names = list(dict.fromkeys(event.name for event in events))
    listed = ", ".join(names[:_MOST_NAMED] + ["…"] * (len(names) > _MOST_NAMED))
    try:
        with transaction.atomic():
            store_events(events)
            if events:
                links = [("event", event.id) for event in events[:_MOST_NAMED]]
                actor.record("send", f"Send {counted(len(events), 'event')}: {listed}", links)
    except (DataError, IntegrityError) as error:
        if refusal := _refusal(events, error):
            raise refusal from None
    return [event.id for event in events]


def send_typed_event(actor: Actor, name: str, payload: str, origin: str) -> str:
    return send_as(actor, [parse_typed_event(name, payload, actor.environment.id, origin)])[0]


def send_again(actor: Actor, event: Event, new_id: str) -> str:
    """A copy without the sender's id. Asking twice with the same `new_id` sends it once."""
    # Checked as a new one is: an event from an outside source has passed none of intake's rules.
    copy = parse_typed_event(event.name, event.payload, event.environment_id, Event.Origin.CONSOLE)
    return send_as(actor, [replace(copy, id=new_id, extras=event.extras)])[0]


def store_requests(requests: list[list[NewEvent]]) -> list[Exception | None]:
    """For each request, why it was refused, or None. A request that PostgreSQL refuses takes no other with it."""
    try:
        store_events([event for events in requests for event in events])
    except (DataError, IntegrityError) as error:
        if len(requests) > 1:
            return [store_requests([events])[0] for events in requests]
        return [_refusal(requests[0], error)]
    return [None] * len(requests)


def _refusal(events: list[NewEvent], error: Exception) -> EventRefused | None:
    if isinstance(error, DataError):
        return EventRefused(f"The payload cannot be stored: {cause_of(error)}.")
    ids = [event.id for event in events]
    stored = Event.objects.filter(id__in=ids, environment=events[0].environment_id).values_list("id", "name", "payload")
    if set(stored) == {(event.id, event.name, event.payload) for event in events}:
        return None  # an SDK's retry of a request that was committed
    return EventRefused("The x-inngest-event-id-seed header was already used for other events.")
