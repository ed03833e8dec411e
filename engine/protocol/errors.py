"""Errors in the one shape that both SDKs read back as errors: an object with a string name and message."""

from dataclasses import dataclass
from typing import Self

import msgspec
from msgspec import Raw

from events import payloads
from events.limits import MAX_NAME_LENGTH
from runs.error_chain import LISTED_MESSAGE_LENGTH


@dataclass(frozen=True)
class Error:
    type: str
    message: str  # shortened for lists
    text: str  # JSON: everything that was reported

    @classmethod
    def of(cls, name: str, message: str) -> Self:
        """An error that the engine itself reports."""
        return cls.reported(payloads.encode({"name": name, "message": payloads.storable(message)}).encode())

    @classmethod
    def reported(cls, raw: Raw | bytes) -> Self:
        """An error from an app, which may have thrown any JSON value."""
        is_object = payloads.is_object(raw)
        fields = msgspec.json.decode(raw, type=dict[str, Raw]) if is_object else {"message": Raw(bytes(raw))}
        name = _text(fields.get("name")) or "Error"
        message = _text(fields.get("message")) or _text(fields.get("error"))
        name = name.removesuffix(f": {message}")  # Kotlin's has both, which would make every error a type of its own
        whole: dict[str, object] = {**fields, "name": name, "message": message}
        if not isinstance(msgspec.json.decode(fields.get("stack", b"null")), str):
            whole.pop("stack", None)
        name, message = payloads.storable(name), payloads.storable(message)
        return cls(name[:MAX_NAME_LENGTH], message[:LISTED_MESSAGE_LENGTH], payloads.encode(whole))


def _text(raw: Raw | None) -> str:
    value = msgspec.json.decode(raw or b"null")
    if raw is None or value is None:
        return ""
    return value if isinstance(value, str) else str(raw, "utf-8")
