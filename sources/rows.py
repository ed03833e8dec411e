"""Rows of the execution tables, as a source writes them. `sources.store` cleans their text."""

import json
from datetime import datetime
from typing import Any

import msgspec

from events import payloads
from events.limits import MAX_NAME_LENGTH
from runs.error_chain import LISTED_MESSAGE_LENGTH


class ExecutionRow(msgspec.Struct, kw_only=True, omit_defaults=True):
    environment_id: int
    function_id: int
    status: str
    started_at: datetime | None = None
    ended_at: datetime | None = None
    duration_ms: float | None = None
    output: str | None = None  # JSON
    error: str | None = None  # JSON
    error_type: str | None = None
    error_message: str | None = None
    attributes: dict[str, Any] | msgspec.Raw | None = None

    def set_error(self, name: str, message: str, **details: object) -> None:
        """The pages know three details: `stack`, `code`, and `cause`, which is a dict of the same shape."""
        name = name or "Error"
        known = {key: value for key, value in details.items() if value is not None}
        self.error = to_json({"name": name, "message": message, **known})
        self.error_type, self.error_message = name[:MAX_NAME_LENGTH], message[:LISTED_MESSAGE_LENGTH]


class RunRow(ExecutionRow, kw_only=True):
    """Its tokens are totalled from its attempts."""

    id: str
    source: str
    queued_at: datetime
    scheduled_at: datetime | None = None
    active_ms: float | None = None
    event_id: str | None = None
    more_event_ids: list[str] | None = None
    failed_step: str | None = None
    failed_step_key: str | None = None
    cancel_reason: str | None = None
    cancel_event_id: str | None = None
    replay_of_id: str | None = None
    original_id: str | None = None
    parent_id: str | None = None
    copied_from: str | None = None
    external_id: str | None = None
    external_status: str | None = None
    incomplete: bool = False
    is_edited: bool = False
    is_sample: bool = False


class AttemptRow(ExecutionRow, kw_only=True):
    """The writer keeps `latest` true for exactly one attempt of each step."""

    run_id: str
    step_key: str
    name: str
    kind: str
    number: int = 1
    latest: bool = True
    queued_at: datetime | None = None
    wake_at: datetime | None = None
    parent_key: str | None = None
    input: str | None = None  # JSON
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    reply_id: str | None = None
    event_id: str | None = None
    child_run_id: str | None = None
    kept_from_id: str | None = None
    position: int | None = None
    follows: int | None = None
    is_bare: bool | None = None

    @property
    def has_tokens(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None


class EventRow(msgspec.Struct, kw_only=True, omit_defaults=True):
    id: str
    environment_id: int
    name: str
    received_at: datetime
    payload: str  # JSON
    ts: int | None = None  # `received_at` if not given
    external_id: str | None = None
    extras: str | None = None
    duplicate: bool = False


def summarise_error(error: str | None) -> tuple[str | None, str | None]:
    """The type and the message of an error that may be any JSON value."""
    if error is None:
        return None, None
    reported = json.loads(error, parse_int=str, parse_float=str)
    name, message = (reported.get("name"), reported.get("message")) if isinstance(reported, dict) else (None, reported)
    name, message = name if isinstance(name, str) and name else "Error", message if isinstance(message, str) else ""
    return payloads.storable(name[:MAX_NAME_LENGTH]), payloads.storable(message[:LISTED_MESSAGE_LENGTH])


def to_json(value: object) -> str:
    """JSON text of any parsed value. Half an emoji becomes its escape, and NaN becomes null."""
    try:
        return payloads.encode(value)
    except UnicodeEncodeError:
        return payloads.encode(_masked(msgspec.to_builtins(value, builtin_types=[msgspec.Raw])))


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {_masked(key): _masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item) for item in value]
    return payloads.masked(value) if isinstance(value, str) else value
