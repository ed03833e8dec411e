"""What subscribers receive, and the address that says which of them do."""

import json
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import msgspec
from django.utils import timezone

from engine.digests import digest


class Message(NamedTuple):
    address: str
    frame: str


def address_of(environment_id: int, channel: str, topic: str) -> str:
    """Short whatever the names are, and different in each environment."""
    return digest(environment_id, channel, topic)


@dataclass(frozen=True)
class Destination:
    environment_id: int
    channel: str
    topic: str
    run_id: str | None

    def message(self, kind: str, data: str | msgspec.Raw, **fields: str) -> Message:
        # The TypeScript SDK drops a frame with a null id, and a chunk without its channel and topic.
        if self.run_id:
            fields["run_id"] = self.run_id
        frame = {"kind": kind, "channel": self.channel, "topic": self.topic, "data": data, "created_at": timezone.now()}
        address = address_of(self.environment_id, self.channel, self.topic)
        return Message(address, msgspec.json.encode(frame | fields).decode())


def as_data(payload: str) -> str | msgspec.Raw:
    """JSON as it was written; any other text as a string."""
    try:
        # Only the syntax matters, so numbers of any size pass unread.
        json.loads(payload, parse_int=str, parse_float=str, parse_constant=_refuse_constant)
    except ValueError:
        return payload
    return msgspec.Raw(payload)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
