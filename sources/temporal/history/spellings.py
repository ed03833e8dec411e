"""Events as any of Temporal's tools has written them, put in the one form of JSON that protobuf reads."""

import base64
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

from events import payloads
from sources.problems import Unreadable
from sources.rows import to_json

_PAYLOAD, _PAYLOADS = "temporal.api.common.v1.Payload", "temporal.api.common.v1.Payloads"
_PAYLOAD_KEYS = {"metadata", "data", "externalPayloads"}


def canonical(value: Any, message: Descriptor) -> Any:
    """A scalar of the wrong type is passed on, for protobuf to name."""
    if message.full_name == _PAYLOAD:
        return _payload(value)
    if message.full_name == _PAYLOADS and isinstance(value, list):
        value = {"payloads": value}
    if message.full_name.startswith("google."):
        return value
    if not isinstance(value, dict):
        raise Unreadable(f"A {message.name} must be a JSON object.")
    fields = _fields(message)
    found = ((fields[key], item) for key, item in value.items() if key in fields)
    return {field.name: _field(item, field) for field, item in found if not _is_absent(item, field)}


def _is_absent(value: Any, field: FieldDescriptor) -> bool:
    if field.message_type and field.message_type.full_name == _PAYLOAD:
        return value is None
    return value is None or value == "" or (value == "0" and field.type != field.TYPE_STRING)


def _field(value: Any, field: FieldDescriptor) -> Any:
    if field.message_type and field.message_type.GetOptions().map_entry:
        of_values = field.message_type.fields_by_name["value"]
        if isinstance(value, dict):
            return {payloads.storable(key): _single(item, of_values) for key, item in value.items()}
    elif field.is_repeated and isinstance(value, list):
        return [_single(item, field) for item in value]
    return _single(value, field)


def _single(value: Any, field: FieldDescriptor) -> Any:
    if field.message_type:
        return canonical(value, field.message_type)
    if not isinstance(value, str):
        return float(value) if isinstance(value, Decimal) else value  # of which protobuf would take the whole part
    return _numbers(field.enum_type).get(_squashed(value), 0) if field.enum_type else payloads.storable(value)


def _payload(value: Any) -> dict[str, Any]:
    """The HTTP API inlines a JSON payload, and the web UI can save one with its parts decoded."""
    metadata = value.get("metadata") if isinstance(value, dict) and value.keys() <= _PAYLOAD_KEYS else None
    if not isinstance(metadata, dict) or not isinstance(metadata.get("encoding"), str):
        return _encoded({"encoding": b"json/plain"}, _json(value))
    facts = {payloads.storable(key): _metadata_bytes(str(fact)) for key, fact in metadata.items()}
    data, is_json = value.get("data"), facts["encoding"].startswith(b"json/")
    if data is None and not is_json:
        return _encoded(facts, b"")
    given = _from_base64(data) if isinstance(data, str) else None
    if given is None or (is_json and not _is_text(given)):
        given = _json(data)
    return _encoded(facts, given)


def _json(value: Any) -> bytes:
    return to_json(_with_numbers(value)).encode()


def _with_numbers(value: Any) -> Any:
    """A fraction that was parsed exactly would otherwise be written as a string."""
    if isinstance(value, dict):
        return {key: _with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    return msgspec.Raw(str(value)) if isinstance(value, Decimal) else value


def _metadata_bytes(text: str) -> bytes:
    decoded = _from_base64(text)  # "binary/plain" is itself valid base64
    return decoded if decoded is not None and _is_text(decoded) else payloads.storable(text).encode()


def _encoded(metadata: dict[str, bytes], data: bytes) -> dict[str, Any]:
    facts = {key: base64.b64encode(fact).decode() for key, fact in metadata.items()}
    return {"metadata": facts, "data": base64.b64encode(data).decode()}


def _from_base64(text: str) -> bytes | None:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        return None


def _is_text(data: bytes) -> bool:
    return bool(data) and data.decode(errors="ignore").encode() == data


@cache
def _fields(message: Descriptor) -> dict[str, FieldDescriptor]:
    return {name: field for field in message.fields for name in (field.name, field.json_name)}


@cache
def _numbers(enum: EnumDescriptor) -> dict[str, int]:
    """Both "TIMEOUT_TYPE_HEARTBEAT" and "Heartbeat"."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {_squashed(name): one.number for one in enum.values for name in (one.name, one.name.removeprefix(prefix))}


def _squashed(name: str) -> str:
    return name.replace("_", "").lower()
