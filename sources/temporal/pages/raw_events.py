"""History events for people to read."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from msgspec import Raw
from temporalio.api.common.v1 import Payload
from temporalio.api.history.v1 import HistoryEvent

from events import payloads
from sources.temporal.history.events import moment, unpack
from sources.temporal.history.payloads import payload_text

_OPENED_BY = ("scheduled_event_id", "initiated_event_id", "started_event_id", "accepted_event_id")


class Summary(NamedTuple):
    id: int
    at: datetime
    type: str
    step_key: str | None
    step_name: str | None
    failure: str


def summarise(event: HistoryEvent, step_names: Mapping[str, str]) -> Summary:
    name, said = unpack(event)
    related = (str(number) for number in (event.event_id, *(getattr(said, field, 0) for field in _OPENED_BY)))
    key = next((one for one in related if one in step_names), None)
    failure = getattr(said, "failure", None)
    while failure and failure.HasField("cause"):
        failure = failure.cause
    title = name.title().replace("_", "") or "Unknown"
    message = payloads.storable(failure.message[:300]) if failure else ""
    return Summary(event.event_id, moment(event.event_time), title, key, key and step_names[key], message)


def decoded_text(event: HistoryEvent) -> str:
    """As Temporal writes it, but with each payload's value in its place."""
    return payloads.encode(_decoded(event, MessageToDict(event)))


def _decoded(message: Any, written: Any) -> Any:
    if isinstance(message, Payload):
        return Raw(payload_text(message))
    if not isinstance(message, Message) or message.DESCRIPTOR.full_name.startswith("google."):
        return written
    for field, value in message.ListFields():
        own = written[field.json_name]
        if isinstance(value, Mapping):
            own = {str(key): _decoded(value[key], own[str(key)]) for key in value}
        elif field.is_repeated:
            own = list(map(_decoded, value, own))
        else:
            own = _decoded(value, own)
        written[field.json_name] = own
    return written
