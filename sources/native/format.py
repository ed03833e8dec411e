"""The shape of a run in Stepwell's own JSON, as docs/run-format.md describes it. Null is the same as absent."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw

from events import payloads

VERSION = 1
ABSENT = Raw()
# Ends the app's name of a copy of a Temporal run. In the app of a namespace that is followed, it could be acted on.
TEMPORAL_COPY = " (imported)"

Id = str | int
Name = Annotated[str, Meta(min_length=1)]
Time = Annotated[datetime, Meta(tz=True)]
Milliseconds = Annotated[float, Meta(ge=0, le=3e14)]  # more than lies between any two times
Tokens = Annotated[int, Meta(ge=0, le=10**12)]
Count = Annotated[int, Meta(ge=0, lt=2**31)]

_TEXT = "$text"
_DEPTH_IN_A_RUN = 8


class _Shape(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Event(_Shape, kw_only=True):
    id: Id | None = None
    name: str
    received_at: Time | None = None
    ts: Annotated[int, Meta(ge=-(2**62), le=2**62)] | None = None
    external_id: str | None = None
    duplicate: bool | None = None
    data: Raw = ABSENT
    extras: Raw = ABSENT


class Attempt(_Shape, kw_only=True):
    id: Id | None = None  # of the step; only `Step` may have it, and it is here to be written first
    name: str | None = None
    kind: str | None = None
    parent: Id | None = None
    number: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    status: str | None = None
    queued_at: Time | None = None
    started_at: Time | None = None
    ended_at: Time | None = None
    wake_at: Time | None = None
    duration_ms: Milliseconds | None = None
    input: Raw = ABSENT
    output: Raw = ABSENT
    error: Raw = ABSENT
    error_type: str | None = None
    error_message: str | None = None
    metadata: Raw = ABSENT
    model: str | None = None
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None
    reply_id: str | None = None
    event: Event | None = None
    child_run: Id | None = None
    kept_from: Id | None = None
    position: Count | None = None
    follows: Annotated[int, Meta(ge=0, lt=2**15)] | None = None
    bare: bool | None = None


class Step(Attempt, kw_only=True):
    """Its own fields are those of its last attempt."""

    attempts: list[Attempt] | None = None


class Run(_Shape, kw_only=True):
    stepwell: int | None = None
    id: Name | int
    source: str | None = None
    app: str | None = None
    function: str
    function_name: Name | None = None
    status: str
    queued_at: Time | None = None
    scheduled_at: Time | None = None
    started_at: Time | None = None
    ended_at: Time | None = None
    duration_ms: Milliseconds | None = None
    active_ms: Milliseconds | None = None
    external_id: str | None = None
    external_status: str | None = None
    parent: Id | None = None
    replay_of: Id | None = None
    original: Id | None = None
    failed_step: str | None = None
    failed_step_id: Id | None = None
    cancel_reason: str | None = None
    incomplete: bool | None = None
    edited: bool | None = None
    sample: bool | None = None
    event: Event | None = None
    events: list[Event] | None = None
    cancel_event: Event | None = None
    output: Raw = ABSENT
    error: Raw = ABSENT
    error_type: str | None = None
    error_message: str | None = None
    metadata: Raw = ABSENT
    steps: list[Step] | None = None
    history: Raw = ABSENT


def wrap(text: str | None) -> Raw:
    """Stored JSON as it is written in a run: in place, unless it would not then be read back byte for byte."""
    if text is None:
        return ABSENT
    is_plain = text == text.strip() and not _has_lines(text) and not _is_wrapper(text)
    return Raw(text if is_plain and not payloads.is_too_deep(text, _DEPTH_IN_A_RUN) else payloads.encode({_TEXT: text}))


def unwrap(raw: Raw) -> str | None:
    """Line breaks belong to the file and not to the value, which therefore reads the same when pretty-printed."""
    if not raw:
        return None
    text = str(raw, "utf-8")
    text = payloads.exact((msgspec.json.format(text, indent=-1) if _has_lines(text) else text).encode())
    if not _is_wrapper(text):
        return text
    wrapped = payloads.exact(payloads.decode(text, dict[str, str])[_TEXT].encode())
    payloads.decode(wrapped, Raw)
    return wrapped


def _has_lines(text: str) -> bool:
    return "\n" in text or "\r" in text


def _is_wrapper(text: str) -> bool:
    if f'"{_TEXT}"' not in text[:16]:
        return False
    fields = payloads.decode(text, Any)
    return isinstance(fields, dict) and fields.keys() == {_TEXT} and isinstance(fields[_TEXT], str)
