"""Reads an app's HTTP answer as one of three things: a result, a list of operations, or a failure."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from engine.protocol.errors import Error
from engine.protocol.fields import Name
from events import payloads
from events.limits import MAX_NAME_LENGTH

_EXCERPT_LENGTH = 300
# The TypeScript SDK reports the function's own end under this id when it has other operations to send with it.
_FUNCTION_END = hashlib.sha1(b"complete").hexdigest()


class Timing(msgspec.Struct):
    """In nanoseconds, by the app's clock."""

    a: float = 0  # the start
    b: float = 0  # the length


class Operation(msgspec.Struct, rename="camel"):
    id: Name
    op: str
    name: str | None = None
    display_name: str | None = None
    opts: dict[str, Raw] | None = None
    data: Raw = payloads.NULL
    error: Raw = payloads.NULL
    timing: Timing | None = None
    metadata: Raw = payloads.NULL

    def __post_init__(self) -> None:
        self.id = payloads.storable(self.id)

    @property
    def label(self) -> str:
        return payloads.storable(self.display_name or self.name or self.id)[:MAX_NAME_LENGTH]

    def option(self, key: str) -> str | None:
        value = msgspec.json.decode(self.opts[key]) if self.opts and key in self.opts else None
        return None if value is None else payloads.storable(str(value))

    def object_option(self, key: str) -> Raw | None:
        """One that is absent counts as empty; None is for any value but an object."""
        raw = (self.opts or {}).get(key, payloads.NULL)
        if raw == payloads.NULL:
            return Raw(b"{}")
        return raw if payloads.is_object(raw) else None


class Returned(msgspec.Struct, frozen=True):
    output: str


class Failure(msgspec.Struct, frozen=True):
    error: Error
    retriable: bool = True
    retry_after: str | None = None


class Operations(msgspec.Struct, frozen=True):
    items: list[Operation]
    retriable: bool = True
    retry_after: str | None = None
    version: int = 2
    ending: Returned | Failure | None = None  # how the function ended after these


Reply = Returned | Operations | Failure


class _Streamed(msgspec.Struct, rename="camel"):
    status: int
    body: Raw = payloads.NULL
    headers: dict[str, str] | None = None
    # Only the Go SDK has these, and its body is the value itself where the others' is JSON text.
    no_retry: bool | None = None
    retry_at: str | None = None

    def unwrap(self, outer: Mapping[str, str]) -> tuple[int, dict[str, str], bytes]:
        headers = {name.lower(): value for name, value in (*outer.items(), *(self.headers or {}).items())}
        if self.no_retry is None:
            return self.status, headers, payloads.decode(str(self.body, "utf-8"), str).encode()
        headers |= {"x-inngest-no-retry": str(self.no_retry).lower(), "retry-after": self.retry_at or ""}
        return self.status, headers, payloads.exact(self.body).encode()


def read_reply(status: int, headers: Mapping[str, str], body: bytes) -> Reply:
    """`headers` must answer to lower-case names."""
    retriable = headers.get("x-inngest-no-retry") != "true"
    retry_after = headers.get("retry-after")
    if status >= 300:
        error = _error(status, body, "x-inngest-sdk" in headers)
        # That is the SDK giving up a call that was superseded, which is no fault of the function's.
        return Failure(error, retriable or error.type == "StaleDispatchError", retry_after)
    if "x-inngest-sdk" not in headers:
        # Operations whose header a proxy has dropped may hold a gateway's key.
        quoted = "it has no x-inngest-sdk header" if status in (201, 206) else excerpt(body)
        message = f"The answer (HTTP {status}) did not come from an Inngest SDK: {quoted}"
        return Failure(Error.of("UnexpectedReply", message))
    try:
        text = payloads.to_text(body)
        if status == 201:
            inner = payloads.decode(text, _Streamed)
            if inner.status == 201:
                raise payloads.InvalidJSON("a stream inside a stream")
            return read_reply(*inner.unwrap(headers))
        if status != 206:
            return Returned(payloads.exact(payloads.decode(text or "null", Raw)))
        items: Any = payloads.decode(text, list[Operation] | Operation)  # type: ignore[arg-type]
    except payloads.InvalidJSON as problem:
        # The step has run, and would return NaN again.
        can_improve = not isinstance(problem, payloads.NotFinite)
        return Failure(Error.of("UnexpectedReply", f"The app's answer is {problem}."), can_improve)
    version = 1 if headers.get("x-inngest-req-version") == "1" else 2
    steps = []
    ending: Returned | Failure | None = None
    for item in items if isinstance(items, list) else [items]:
        if item.op == "RunComplete":
            ending = Returned(payloads.exact(item.data))
        elif item.id == _FUNCTION_END and item.error != payloads.NULL and not (item.name or item.display_name):
            ending = Failure(Error.reported(item.error), retriable and item.op == "StepError", retry_after)
        else:
            steps.append(item)
    return Operations(steps, retriable, retry_after, version, ending)


def size_of(reply: Reply) -> int:
    """Roughly how many bytes saving it will write."""
    if not isinstance(reply, Operations):
        return len(reply.output if isinstance(reply, Returned) else reply.error.text)
    parts = (part for item in reply.items for part in (item.data, item.error, *(item.opts or {}).values()))
    return sum(map(len, parts)) + (size_of(reply.ending) if reply.ending else 0)


def excerpt(body: bytes) -> str:
    return " ".join(body[:_EXCERPT_LENGTH].decode(errors="replace").split()) or "(empty)"


def _error(status: int, body: bytes, is_from_sdk: bool) -> Error:
    if status == 401:
        message = "The app refused the call's signature (HTTP 401). Give it and Stepwell the same signing key."
        return Error.of("Unauthorized", message)
    with suppress(payloads.InvalidJSON):
        sent = payloads.decode(payloads.to_text(body), Raw)
        fields = msgspec.json.decode(sent)
        # Some SDKs send only the message.
        if (isinstance(fields, dict) and fields.keys() & {"message", "name"}) or (
            is_from_sdk and isinstance(fields, str)
        ):
            return Error.reported(sent)
    return Error.of("UnexpectedReply", f"The app answered HTTP {status}: {excerpt(body)}")
