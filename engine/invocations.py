"""The event that starts one function whatever its triggers say, and names the step that waits for its result."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import msgspec
from msgspec import Raw

from db.fields import new_id
from events import payloads
from events.store import NewEvent, StoredEvent

INVOKED = "inngest/function.invoked"


class Caller(NamedTuple):
    run_id: str
    step_key: str

    @classmethod
    def read(cls, correlation_id: str) -> Self:
        return cls(*correlation_id.split(".", 1))


def with_engine_fields(data: Raw, fields: Mapping[str, object]) -> str:
    """`data` is a JSON object. The event API removes `_inngest`, so what an event has there came from the engine."""
    return payloads.encode({**msgspec.json.decode(data, type=dict[str, Raw]), "_inngest": fields})


def invocation(
    environment_id: int,
    function_id: int,
    slug: str,
    data: Raw,
    origin: str,
    extras: str | None = None,
    caller: Caller | None = None,
    event_id: str | None = None,
) -> NewEvent:
    fields: dict[str, object] = {"fn_id": slug}
    if caller:
        fields["correlation_id"] = ".".join(caller)
    payload = with_engine_fields(data, fields)
    event_id = event_id or new_id()
    return NewEvent(event_id, environment_id, INVOKED, origin, payload, extras=extras, only_function_id=function_id)


def correlation_id(event: StoredEvent) -> str | None:
    """Names the step that invoked this event's function, if one did."""
    found: str | None = event.value["data"]["_inngest"].get("correlation_id") if event.name == INVOKED else None
    return found
