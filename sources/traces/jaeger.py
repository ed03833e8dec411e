"""Spans from Jaeger's JSON, once that is parsed."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, field

from events import payloads
from sources.problems import Unreadable
from sources.traces.shapes import Shape, shaped
from sources.traces.spans import SERVICE, Attributes, Link, Origin, Span, SpanEvent, number

# Jaeger leaves out an id's leading zeros. One much shorter than this was made by hand, and is kept as it is.
_HEX_ID = re.compile("[0-9a-fA-F]{12,}")
_PARENTS = ("CHILD_OF", "FOLLOWS_FROM")

_Id = Annotated[str, Meta(max_length=200)]


class _Tag(Shape):
    key: str
    value: str | bool | int | float | list[Any] | dict[str, Any] | None = None


class _Process(Shape):
    service_name: str | None = None
    tags: list[_Tag] | None = None


class _Log(Shape):
    timestamp: int = 0
    fields: list[_Tag] | None = None


class _Reference(Shape):
    ref_type: str = "CHILD_OF"
    trace_id: _Id | None = field(name="traceID", default=None)
    span_id: _Id = field(name="spanID", default="")


class _Span(Shape):
    start_time: int | float
    duration: int | float = 0
    trace_id: _Id | None = field(name="traceID", default=None)
    span_id: _Id = field(name="spanID", default="")
    parent_span_id: _Id | None = field(name="parentSpanID", default=None)  # older than references
    operation_name: str | None = None
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    process_id: str | None = field(name="processID", default=None)
    process: _Process | None = None


def read_processes(processes: Any) -> dict[str, Origin]:
    return {key: _origin(one) for key, one in shaped(processes or {}, dict[str, _Process], "A process").items()}


def read_span(piece: Any, origins: Mapping[str, Origin], trace_id: Any = None) -> Span:
    span = shaped(piece, _Span, "A span")
    trace = _id(span.trace_id or shaped(trace_id or "", _Id, "A trace's id"), 32)
    links = [
        Link(_id(one.trace_id or trace, 32), _id(one.span_id, 16), {"opentracing.ref_type": one.ref_type})
        for one in span.references or ()
    ]
    parent = next((one for kind in _PARENTS for one in links if _is_parent(one, trace, kind)), None)
    tags = _attributes(span.tags)
    kind = tags.get("span.kind")
    try:
        start_ns, duration_ns = round(span.start_time * 1000), round(span.duration * 1000)
    except (ValueError, OverflowError):
        raise Unreadable(f"The times of span {_id(span.span_id, 16)} are not finite numbers.") from None
    return Span(
        trace,
        _id(span.span_id, 16),
        parent.span_id if parent else _id(span.parent_span_id or "", 16),
        span.operation_name or "",
        kind if isinstance(kind, str) else None,
        start_ns,
        start_ns + duration_ns,
        tags.get("error") is True or tags.get("error") == "true" or tags.get("otel.status_code") == "ERROR",
        str(tags.get("otel.status_description") or ""),
        tags,
        [_event(log) for log in span.logs or ()],
        [link for link in links if link is not parent],
        origins.get(span.process_id or "") or _origin(span.process or _Process()),
    )


def _is_parent(link: Link, trace_id: str, kind: str) -> bool:
    return link.trace_id == trace_id and link.attributes["opentracing.ref_type"] == kind


def _id(text: str, digits: int) -> str:
    return text.lower().zfill(digits) if _HEX_ID.fullmatch(text) else payloads.storable(text)


def _origin(process: _Process) -> Origin:
    return Origin.of(_attributes(process.tags) | ({SERVICE: process.service_name} if process.service_name else {}))


def _event(log: _Log) -> SpanEvent:
    fields = _attributes(log.fields)
    return SpanEvent(str(fields.pop("event", "log")), log.timestamp * 1000, fields)


def _attributes(tags: list[_Tag] | None) -> Attributes:
    return {tag.key: number(tag.value) if isinstance(tag.value, float) else tag.value for tag in tags or ()}
