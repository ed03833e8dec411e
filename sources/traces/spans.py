"""A span, whichever format it came in."""

import json
import math
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from events import payloads
from sources.problems import Unreadable
from sources.rows import to_json

Attributes = dict[str, Any]

SERVICE, NO_SERVICE = "service.name", "unknown_service"

_EPOCH = datetime.fromtimestamp(0, UTC)
_MOST_ORIGIN_BYTES = 64 * 2**10  # which each of its spans stores again
_END_OF_TIME = 2**63  # nanoseconds, in the year 2262


class Origin(msgspec.Struct, frozen=True):
    """What many spans share, as JSON that is written once."""

    resource: msgspec.Raw
    service: str
    scope: str  # the instrumenting library's name, and its version

    @classmethod
    def of(cls, resource: Attributes, scope_name: str = "", scope_version: str = "") -> "Origin":
        origin = cls(
            as_jsonb(resource), str(resource.get(SERVICE) or NO_SERVICE), f"{scope_name} {scope_version}".strip()
        )
        if len(origin.resource) + len(origin.scope) > _MOST_ORIGIN_BYTES:
            raise Unreadable(
                f"A resource and its scope are larger than the limit of {_MOST_ORIGIN_BYTES // 2**10} KiB."
            )
        return origin


class SpanEvent(msgspec.Struct, gc=False):
    name: str
    time_ns: int
    attributes: Attributes


class Link(msgspec.Struct, gc=False):
    trace_id: str
    span_id: str
    attributes: Attributes


class Span(msgspec.Struct, gc=False):
    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    kind: str | None
    start_ns: int
    end_ns: int
    is_error: bool
    status_message: str
    attributes: Attributes
    events: list[SpanEvent]
    links: list[Link]
    origin: Origin
    _stored: msgspec.Raw | None = None  # its attributes, once they have been encoded to learn their size

    def __post_init__(self) -> None:
        for what, value in (("trace", self.trace_id), ("span", self.span_id)):
            if not value.strip("0"):
                raise Unreadable(f"The span {self.name[:100]!r} has no {what} id.")
        if not (0 <= self.start_ns < _END_OF_TIME and self.end_ns < _END_OF_TIME):
            raise Unreadable(f"The times of span {self.span_id} are not between the years 1970 and 2262.")
        if not (self.name.isprintable() and self.name):
            self.name = payloads.storable(self.name) or "(unnamed)"
        if self.end_ns < self.start_ns:  # as when a clock is set back
            self.end_ns = self.start_ns
        if self.parent_id == self.span_id or not (self.parent_id or "").strip("0"):
            self.parent_id = None

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        self._stored = self.stored_attributes({})
        return len(self._stored) + len(self.name) + len(self.status_message)

    def stored_attributes(self, more: Attributes) -> msgspec.Raw:
        """Its own under their own names, and beside them all that no column holds."""
        if self._stored and not more:
            return self._stored
        rest: Attributes = {"otel.resource": self.origin.resource, **more}
        if self.origin.scope:
            rest["otel.scope"] = self.origin.scope
        if self.kind:
            rest["otel.kind"] = self.kind
        if self.events:
            rest["otel.events"] = [
                {"name": event.name, "time": moment(event.time_ns % _END_OF_TIME), "attributes": event.attributes}
                for event in self.events
            ]
        if self.links:
            rest["otel.links"] = self.links
        return as_jsonb(self.attributes | rest)


def moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(0, 0, nanoseconds // 1000)


def number(value: float) -> float | str:
    """JSON has no NaN or infinity, so these are spelt as OTLP spells them."""
    return value if math.isfinite(value) else json.dumps(value)


def as_jsonb(value: object) -> msgspec.Raw:
    try:
        text = msgspec.json.encode(value)
    except UnicodeEncodeError:  # half an emoji
        return msgspec.Raw(payloads.queryable(to_json(value)))
    return msgspec.Raw(payloads.queryable(text.decode()) if b"\\u0000" in text else text)
