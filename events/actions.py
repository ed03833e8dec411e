from access.models import Environment
from events.commits import store_requests
from events.parsing import parse_typed_event
from events.store import NewEvent


def send_events(events: list[NewEvent]) -> list[str]:
    """Commit the events and return their ids."""
    if refusal := store_requests([events])[0]:
        raise refusal
    return [event.id for event in events]


def send_typed_event(environment: Environment, name: str, payload: str, origin: str) -> str:
    return send_events([parse_typed_event(name, payload, environment.id, origin)])[0]
