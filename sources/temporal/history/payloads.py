"""Temporal's payloads as JSON text. One that holds JSON keeps its exact text, and none is ever refused."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from temporalio.api.common.v1 import Payload

from events import payloads

_JSON_ENCODINGS = (b"json/plain", b"json/protobuf")


def is_readable(payload: Payload) -> bool:
    """Whether `payload_text` gives its value, and not only its size."""
    return payload.metadata.get("encoding") in (*_JSON_ENCODINGS, b"binary/null")


def payload_text(payload: Payload) -> str:
    encoding, data = payload.metadata.get("encoding", b""), payload.data
    if encoding == b"binary/null":
        return "null"
    if encoding not in _JSON_ENCODINGS:
        return payloads.encode(f"encoded, {len(data):,} bytes ({encoding.decode(errors='replace') or 'unnamed'})")
    try:
        payloads.decode(text := data.decode(), Any)
    except ValueError:
        # Python writes NaN, for one. As a string it can still be read.
        return payloads.encode(data.decode(errors="replace"))
    return text.strip()


def payload_value(payload: Payload) -> Any:
    """For what an SDK records about a step. It is None if a codec hides it."""
    return msgspec.json.decode(payloads.queryable(payload_text(payload))) if is_readable(payload) else None


def values_text(values: Sequence[Payload]) -> str | None:
    """One value as itself, and several as a list."""
    return _list_text(values) if len(values) > 1 else payload_text(values[0]) if values else None


def input_text(arguments: Sequence[Payload]) -> str:
    """An event's payload, which is an object: the only argument if it is one, else `{"args": […]}`."""
    if len(arguments) == 1 and (text := payload_text(arguments[0])).startswith("{"):
        return text
    return f'{{"args":{_list_text(arguments)}}}' if arguments else "{}"


def fields_text(fields: Mapping[str, Payload]) -> str:
    members = (f"{payloads.encode(name)}:{payload_text(fields[name])}" for name in sorted(fields))
    return f"{{{','.join(members)}}}"


def _list_text(values: Sequence[Payload]) -> str:
    return f"[{','.join(map(payload_text, values))}]"
