"""Reads an app's HTTP answer as one of three things: a result, a list of operations, or a failure."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw

from engine.protocol.errors import Error
from engine.protocol.registration import Name
from events import payloads
from events.limits import MAX_NAME_LENGTH

_EXCERPT_LENGTH = 300


class Operation(msgspec.Struct, rename="camel"):
    id: Name
    op: str
    name: str | None = None
    display_name: str | None = None
    opts: dict[str, Raw] | None = None
    data: Raw = payloads.NULL
    error: Raw = payloads.NULL

    def __post_init__(self) -> None:
        self.id = payloads.storable(self.id)

    @property
    def label(self) -> str:
        return payloads.storable(self.display_name or self.name or self.id)[:MAX_NAME_LENGTH]

    def option(self, key: str) -> str | None:
        value = msgspec.json.decode(self.opts[key]) if self.opts and key in self.opts else None
        return None if value is None else payloads.storable(str(value))


@dataclass(frozen=True)
class Returned:
    output: str


@dataclass(frozen=True)
class Operations:
    items: list[Operation]
    retriable: bool = True
    retry_after: str | None = None
    version: int = 2


@dataclass(frozen=True)
class Failure:
    error: Error
    retriable: bool = True
    retry_after: str | None = None


Reply = Returned | Operations | Failure


class _Streamed(msgspec.Struct):
    status: int
    body: str
    headers: dict[str, str] = {}


def read_reply(status: int, headers: Mapping[str, str], body: bytes) -> Reply:
    """`headers` must answer to lower-case names."""
    retriable = headers.get("x-inngest-no-retry") != "true"
    retry_after = headers.get("retry-after")
    if status >= 300:
        return Failure(_error(status, body), retriable, retry_after)
    if "x-inngest-sdk" not in headers:
        message = f"The answer (HTTP {status}) did not come from an Inngest SDK: {excerpt(body)}"
        return Failure(Error.of("UnexpectedReply", message))
    try:
        text = payloads.to_text(body)
        if status == 201:
            inner = payloads.decode(text, _Streamed)
            merged = {name.lower(): value for name, value in (*headers.items(), *inner.headers.items())}
            return read_reply(inner.status, merged, inner.body.encode())
        if status != 206:
            return Returned(payloads.exact(payloads.decode(text or "null", Raw)))
        items: Any = payloads.decode(text, list[Operation] | Operation)  # type: ignore[arg-type]
    except payloads.InvalidJSON as error:
        # The step has run, and would return NaN again.
        can_improve = not isinstance(error, payloads.NotFinite)
        return Failure(Error.of("UnexpectedReply", f"The app's answer is {error}."), can_improve)
    version = 1 if headers.get("x-inngest-req-version") == "1" else 2
    return Operations(items if isinstance(items, list) else [items], retriable, retry_after, version)


def excerpt(body: bytes) -> str:
    return " ".join(body[:_EXCERPT_LENGTH].decode(errors="replace").split()) or "(empty)"


def _error(status: int, body: bytes) -> Error:
    if status == 401:
        message = "The app refused the call's signature (HTTP 401). Give it and Stepwell the same signing key."
        return Error.of("Unauthorized", message)
    with suppress(payloads.InvalidJSON):
        fields = payloads.decode(payloads.to_text(body), dict[str, Raw])
        if "message" in fields or "name" in fields:
            return Error.reported(msgspec.json.encode(fields))
    return Error.of("UnexpectedReply", f"The app answered HTTP {status}: {excerpt(body)}")
