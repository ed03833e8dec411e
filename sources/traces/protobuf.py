"""OTLP's binary form. Only a request that uses it imports this, since the classes are slow to load."""

import base64
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.json_format import ParseDict
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from sources.problems import Unreadable
from sources.traces.otlp import ERROR, KINDS, SPAN_ID_BYTES, TRACE_ID_BYTES
from sources.traces.spans import Attributes, Link, Origin, Span, SpanEvent, number


def split_request(body: bytes) -> Iterator[tuple[trace_pb2.Span, Origin]]:
    try:
        request = service.ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise Unreadable("The body is not an ExportTraceServiceRequest in protobuf.") from None
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            origin = Origin.of(resource, scoped.scope.name, scoped.scope.version)
            yield from ((span, origin) for span in scoped.spans)


def read_piece(span: trace_pb2.Span, origin: Origin) -> Span:
    trace_id, span_id, parent_id = span.trace_id, span.span_id, span.parent_span_id
    if len(trace_id) != TRACE_ID_BYTES or len(span_id) != SPAN_ID_BYTES or len(parent_id) not in (0, SPAN_ID_BYTES):
        raise Unreadable(f"The span {span.name[:100]!r} needs a trace id of 16 bytes and span ids of 8.")
    status, events, links = span.status, span.events, span.links
    return Span(
        trace_id.hex(),
        span_id.hex(),
        parent_id.hex(),
        span.name,
        KINDS.get(span.kind),
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        status.code == ERROR,
        status.message,
        _attributes(span.attributes),
        [SpanEvent(one.name, one.time_unix_nano, _attributes(one.attributes)) for one in events] if events else [],
        [Link(one.trace_id.hex(), one.span_id.hex(), _attributes(one.attributes)) for one in links] if links else [],
        origin,
    )


def write_answer(fields: dict[str, Any], is_error: bool) -> bytes:
    """From the answer's JSON form."""
    return bytes(ParseDict(fields, Status() if is_error else service.ExportTraceServiceResponse()).SerializeToString())


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    # Most are strings or integers, and asking for those outright is quicker than asking which it is.
    return {pair.key: (value := pair.value).string_value or value.int_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case "int_value" | "string_value" | "bool_value":
            return getattr(value, kind)
        case "double_value":
            return number(value.double_value)
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
    return None
