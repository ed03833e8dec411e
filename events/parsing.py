"""Turns a request body into events that are safe to store, or says what is wrong with it."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import msgspec
from msgspec import Raw
from ulid import ULID

from db.fields import new_id, new_ids
from events import payloads
from events.limits import MAX_EVENT_BYTES, MAX_EVENTS, MAX_NAME_LENGTH
from events.sessions import merge_sessions
from events.store import EventRefused, NewEvent

_YEAR_1980, _YEAR_2100 = 315_532_800_000, 4_102_444_800_000


class TooLarge(EventRefused):
    status = 413


class _Sent(msgspec.Struct):
    name: str = ""
    data: Raw = payloads.NULL
    id: str | None = None
    ts: int | None = None
    v: str | None = None
    user: Raw = payloads.NULL
    meta: Raw = payloads.NULL

    @property
    def size(self) -> int:
        size = len(self.id or "") + len(self.v or "")
        for part in (self.data, self.user, self.meta):
            if part is not payloads.NULL:
                size += len(part)
        return size


_BODY = _Sent | list[_Sent]


def parse_events(body: bytes, environment_id: int, origin: str, id_seed: str = "") -> list[NewEvent]:
    """All of the body's events or none: one bad event refuses the request."""
    try:
        _check_count(text := payloads.to_text(body))
        sent: _Sent | list[_Sent] = payloads.decode(text, _BODY)  # type: ignore[arg-type]
    except payloads.InvalidJSON as error:
        raise EventRefused(f"The body is {error}.") from None
    batch = sent if isinstance(sent, list) else [sent]
    events = []
    for number, (item, event_id) in enumerate(zip(batch, _ids(id_seed), strict=False), 1):
        try:
            events.append(_check(item, event_id, environment_id, origin))
        except EventRefused as error:
            if len(batch) == 1:
                raise
            raise type(error)(f"Event {number} of {len(batch)}: {error}") from None
    return events


def parse_typed_event(name: str, data: str, environment_id: int, origin: str) -> NewEvent:
    """An event from a name and payload text that a person entered."""
    return make_event(name, read_payload(data), environment_id, origin)


def make_event(name: str, data: Raw, environment_id: int, origin: str, external_id: str | None = None) -> NewEvent:
    """An event from its parts, held to the event API's rules. `data` comes from `payloads.decode`."""
    return _check(_Sent(name, data, external_id), new_id(), environment_id, origin)


def check_name(name: str) -> None:
    if not name.strip():
        raise EventRefused('The event needs a "name".')
    if len(name) > MAX_NAME_LENGTH:
        raise EventRefused(f"The event name has {len(name):,} characters; the limit is {MAX_NAME_LENGTH}.")
    if name.lower().startswith("inngest/"):
        raise EventRefused('Event names that begin with "inngest/" are reserved for the engine.')


def read_payload(text: str) -> Raw:
    try:
        data = payloads.decode(text.strip() or "{}", Raw)
    except payloads.InvalidJSON as error:
        raise EventRefused(f"The payload is {error}.") from None
    check_size(len(data))
    _check_object("The payload", data)
    return data


def read_invocation(text: str) -> tuple[Raw, str | None]:
    """The data and the extras of an event that needs no name, since it is for one function."""
    try:
        sent = payloads.decode(text, _Sent)
    except payloads.InvalidJSON as error:
        raise EventRefused(f"The payload is {error}.") from None
    check_size(sent.size)
    return read_payload(_payload(sent.data)), _extras(sent)


def _check(sent: _Sent, event_id: str, environment_id: int, origin: str) -> NewEvent:
    check_size(sent.size)
    name = payloads.storable(sent.name)
    check_name(name)
    if sent.ts and not _YEAR_1980 <= sent.ts <= _YEAR_2100:
        raise EventRefused('"ts" must be milliseconds since 1970, for a time between 1980 and 2100.')
    return NewEvent(
        id=event_id,
        environment_id=environment_id,
        name=name,
        origin=origin,
        payload=_payload(sent.data),
        external_id=payloads.storable(sent.id) if sent.id else None,
        ts=sent.ts or None,
        extras=_extras(sent),
    )


def _extras(sent: _Sent) -> str | None:
    extras: dict[str, object] = {"v": sent.v} if sent.v else {}
    for field, value in (("user", sent.user), ("meta", sent.meta)):
        if value != payloads.NULL:
            _check_object(f'"{field}"', value)
            extras[field] = merge_sessions(value) if field == "meta" else value
    return payloads.encode({"user": {}, **extras}) if extras else None


def _payload(data: Raw) -> str:
    if data == payloads.NULL:
        return "{}"
    _check_object('"data"', data)
    text = payloads.exact(data)
    # The engine's own key: a sender must not be able to pose as an invocation.
    may_have_it = "_inngest" in text or "\\u" in text
    if may_have_it and "_inngest" in (fields := msgspec.json.decode(data, type=dict[str, Raw])):
        del fields["_inngest"]
        return payloads.encode(fields)
    return text


def _check_object(label: str, value: Raw) -> None:
    if not payloads.is_object(value):
        raise EventRefused(f"{label} must be a JSON object.")


def _check_count(text: str) -> None:
    """Before the events are read, which for millions would take a gigabyte."""
    may_be_too_many = text.count("{") > MAX_EVENTS and text.lstrip().startswith("[")
    if may_be_too_many and (events := payloads.count_nested(text)) > MAX_EVENTS:
        raise TooLarge(f"The request has {events:,} events; the limit is {MAX_EVENTS:,}.")


def check_size(size: int) -> None:
    if size > MAX_EVENT_BYTES:
        raise TooLarge(f"The event is {size:,} bytes; the limit is {MAX_EVENT_BYTES:,} (3 MiB).")


def _ids(seed: str) -> Iterator[str]:
    """SDKs repeat their seed when they retry a request, so the retry gets the same ids and starts nothing twice."""
    start = b""
    with suppress(ValueError, OverflowError):
        milliseconds, entropy = seed.split(",")
        start = int(milliseconds).to_bytes(6) + base64.b64decode(entropy, validate=True)
    if len(start) != 16:
        return new_ids()
    counter = int.from_bytes(start[12:])
    return (str(ULID(start[:12] + ((counter + n) % 2**32).to_bytes(4))) for n in count(1))
