"""Spans from OTLP's JSON. Protobuf's own reader would take the hex ids for base64."""

import base64
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from events import payloads
from sources.problems import Unreadable
from sources.traces.shapes import Shape, shaped
from sources.traces.spans import Attributes, Link, Origin, Span, SpanEvent, number

KINDS = {1: "internal", 2: "server", 3: "client", 4: "producer", 5: "consumer"}
ERROR = 2
TRACE_ID_BYTES, SPAN_ID_BYTES = 16, 8

_KINDS: dict[object, str] = {
    key: kind for code, kind in KINDS.items() for key in (code, str(code), f"SPAN_KIND_{kind.upper()}")
}
_ERRORS = (ERROR, str(ERROR), "STATUS_CODE_ERROR")
_HEX = re.compile("[0-9a-fA-F]*")
_BASE64 = {TRACE_ID_BYTES: re.compile(r"[\w+/-]{22}==", re.A), SPAN_ID_BYTES: re.compile(r"[\w+/-]{11}=", re.A)}
_MOST_DEPTH = 32

_Pairs = list[Any] | None  # of keys and values, which are too many to check with a shape each


class _Value(Shape):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    bytes_value: str | None = None  # kept in base64
    array_value: dict[str, list[Any] | None] | None = None
    kvlist_value: dict[str, _Pairs] | None = None


class _Pair(Shape):
    key: str = ""
    value: Any = None


class _Resource(Shape):
    attributes: _Pairs = None


class _Scope(Shape):
    name: str | None = None
    version: str | None = None


class _Event(Shape):
    name: str | None = None
    time_unix_nano: int | None = None
    attributes: _Pairs = None


class _Link(Shape):
    trace_id: str | None = None
    span_id: str | None = None
    attributes: _Pairs = None


class _Status(Shape):
    code: int | str | None = None
    message: str | None = None


class _Span(Shape):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    name: str | None = None
    kind: int | str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    attributes: _Pairs = None
    events: list[_Event] | None = None
    links: list[_Link] | None = None
    status: _Status | None = None


class _ScopeSpans(Shape):
    scope: Any = None
    instrumentation_library: Any = None
    spans: list[msgspec.Raw] | None = None


class _ResourceSpans(Shape):
    resource: Any = None
    scope_spans: list[_ScopeSpans] | None = None
    instrumentation_library_spans: list[_ScopeSpans] | None = None


class _Request(Shape):
    resource_spans: list[_ResourceSpans] | None = None
    batches: list[_ResourceSpans] | None = None


def split_request(body: bytes) -> Iterator[tuple[msgspec.Raw, Origin]]:
    """Each span is left as text, so that a large request neither swells in memory nor holds up other threads."""
    try:
        text = payloads.without_lone_surrogates(payloads.to_text(body))
        return _pieces(msgspec.json.decode(text or "{}", type=_Request))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"The body is not an ExportTraceServiceRequest in JSON: {error}.") from None


def read_piece(text: msgspec.Raw, origin: Origin) -> Span:
    try:
        return read_span(msgspec.json.decode(text), origin)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Unreadable(f"A span is not as expected: {error}.") from None


def read_origin(resource: Any, scope: Any) -> Origin:
    library = shaped(scope or {}, _Scope, "A scope")
    attributes = _attributes(shaped(resource or {}, _Resource, "A resource").attributes)
    return Origin.of(attributes, library.name or "", library.version or "")


def read_span(piece: Any, origin: Origin) -> Span:
    span = shaped(piece, _Span, "A span")
    status = span.status or _Status()
    return Span(
        _id(span.trace_id, TRACE_ID_BYTES),
        _id(span.span_id, SPAN_ID_BYTES),
        _id(span.parent_span_id, SPAN_ID_BYTES),
        span.name or "",
        _KINDS.get(span.kind),
        span.start_time_unix_nano or 0,
        span.end_time_unix_nano or 0,
        status.code in _ERRORS,
        status.message or "",
        _attributes(span.attributes),
        [SpanEvent(one.name or "", one.time_unix_nano or 0, _attributes(one.attributes)) for one in span.events or ()],
        [
            Link(_id(one.trace_id, TRACE_ID_BYTES), _id(one.span_id, SPAN_ID_BYTES), _attributes(one.attributes))
            for one in span.links or ()
        ],
        origin,
    )


def _pieces(request: _Request) -> Iterator[tuple[msgspec.Raw, Origin]]:
    for group in request.resource_spans or request.batches or ():
        for scoped in group.scope_spans or group.instrumentation_library_spans or ():
            origin = read_origin(group.resource, scoped.scope or scoped.instrumentation_library)
            yield from ((span, origin) for span in scoped.spans or ())


def _id(text: str | None, size: int) -> str:
    if not text:
        return ""
    if len(text) == 2 * size and _HEX.fullmatch(text):
        return text.lower()
    if _BASE64[size].fullmatch(text):
        return base64.urlsafe_b64decode(text).hex()
    what = "trace" if size == TRACE_ID_BYTES else "span"
    raise Unreadable(f"The {what} id {text[:100]!r} is not {2 * size} hex digits.")


def _attributes(pairs: _Pairs, depth: int = 0) -> Attributes:
    return {pair.key: _value(pair.value, depth) for pair in shaped(pairs or [], list[_Pair], "An attribute")}


def _value(piece: Any, depth: int) -> Any:
    if type(piece) is dict and type(text := piece.get("stringValue")) is str:  # most are, so it is worth asking first
        return text
    if depth > _MOST_DEPTH:
        raise Unreadable(f"An attribute is nested more than {_MOST_DEPTH} levels deep.")
    value = shaped(piece or {}, _Value, "An attribute's value")
    if value.int_value is not None:
        return value.int_value
    if value.double_value is not None:
        return number(value.double_value)
    if value.array_value is not None:
        return [_value(item, depth + 1) for item in value.array_value.get("values") or ()]
    if value.kvlist_value is not None:
        return _attributes(value.kvlist_value.get("values"), depth + 1)
    return value.bytes_value if value.bool_value is None else value.bool_value
