"""Turns whatever JSON was posted to a webhook into one event."""

import msgspec
from msgspec import Raw

from events import payloads
from events.limits import MAX_NAME_LENGTH
from events.models import Event, Webhook
from events.parsing import check_size, make_event
from events.store import EventRefused, NewEvent


def parse_delivery(body: bytes, webhook: Webhook) -> NewEvent:
    try:
        sent = payloads.decode(payloads.to_text(body), Raw)
    except payloads.InvalidJSON as error:
        raise EventRefused(f"The body is {error}. A webhook takes one JSON value, not a form or XML.") from None
    check_size(len(sent))  # before its fields are looked for
    data = sent if payloads.is_object(sent) else Raw(b'{"body":%b}' % bytes(sent))
    # Functions deduplicate on the id alone, and two senders may well both count from 1.
    sent_id = _text_at(sent, webhook.id_path)
    external_id = f"webhook-{webhook.id}:{sent_id}" if sent_id else None
    event = make_event(_name(sent, webhook), data, webhook.environment_id, Event.Origin.WEBHOOK.value, external_id)
    event.webhook_id = webhook.id
    return event


def _name(sent: Raw, webhook: Webhook) -> str:
    """Always under the chosen name, so that a sender cannot set off other functions."""
    suffix = _text_at(sent, webhook.name_path)
    name = f"{webhook.event_name}/{suffix}"
    return name if suffix and len(name) <= MAX_NAME_LENGTH else webhook.event_name


def _text_at(value: Raw, path: str) -> str:
    """The string at a dotted path, or the number there as it was written. Anything else is as good as absent."""
    if not path:
        return ""
    for key in path.split("."):
        value = _child(value, key)
    text = str(value, "utf-8")
    if text.startswith('"'):
        return payloads.storable(msgspec.json.decode(value, type=str)).strip()
    return text if text[0] in "-0123456789" else ""


def _child(value: Raw, key: str) -> Raw:
    if payloads.is_object(value):
        return msgspec.json.decode(value, type=dict[str, Raw]).get(key, payloads.NULL)
    if memoryview(value)[0] == ord("[") and key.isdecimal():
        return next(iter(msgspec.json.decode(value, type=list[Raw])[int(key) :]), payloads.NULL)
    return payloads.NULL
