import pytest

from sources.problems import Unreadable
from sources.traces import otlp
from sources.traces.steps import as_step
from tests.support.spans import read, read_document, span


def test_older_and_looser_otlp_reads_the_same():
    usual = span(0xAB, 0xCD, trace=0xEF, kind=2, status={"code": 2}, told={"n": 2**62 + 1})
    [one] = usual["scopeSpans"][0]["spans"]
    loose = one | {
        "traceId": "AAAAAAAAAAAAAAAAAAAA7w==",
        "spanId": "00000000000000AB",
        "parentSpanId": "AAAAAAAAAM0=",
        "kind": "SPAN_KIND_SERVER",
        "status": {"code": "STATUS_CODE_ERROR"},
        "startTimeUnixNano": int(one["startTimeUnixNano"]),
        "attributes": [{"key": "n", "value": {"intValue": str(2**62 + 1)}}],
        "links": None,
        "unheardOf": 1,
    }
    older = {"batches": [{"resource": usual["resource"], "instrumentationLibrarySpans": [{"spans": [loose]}]}]}
    assert read_document(older) == read(usual)
    assert otlp.read_span(one | {"kind": "2", "status": {"code": "2"}}, read(usual)[0].origin) == read(usual)[0]


def nested(depth):
    return {"arrayValue": {"values": [nested(depth - 1)]}} if depth else {}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"traceId": "xyz"}, "'xyz' is not 32 hex digits"),
        ({"spanId": "0" * 16}, "has no span id"),
        ({"startTimeUnixNano": "soon"}, "startTimeUnixNano"),
        ({"endTimeUnixNano": 2**64 - 1}, "not between the years"),
        ({"attributes": {"a": 1}}, "attributes"),
        ({"attributes": [{"key": "a", "value": nested(50)}]}, "nested more than"),
        ({"service": "s" * 70_000}, "larger than the limit"),
    ],
)
def test_a_bad_span_names_its_cause(fields, cause):
    with pytest.raises(Unreadable, match=cause):
        read(span(1, **fields))


def test_jaeger_spans_find_their_parents_services_and_errors():
    def tags(**values):
        return [{"key": key.replace("__", "."), "type": "string", "value": value} for key, value in values.items()]

    def reference(kind, span_id, trace_id="00ab12cd34ef5678"):
        return {"refType": kind, "traceID": trace_id, "spanID": span_id}

    times = {"startTime": 1_700_000_000_000_001, "duration": 1500}
    references = [reference("CHILD_OF", "far", "other"), reference("FOLLOWS_FROM", "b"), reference("CHILD_OF", "a")]
    logs = [{"timestamp": 1, "fields": tags(event="error", error__kind="Timeout", message="slow", stack="at x")}]
    spans = [
        {"spanID": "a", "processID": "p1", "references": None, "tags": tags(error="false"), **times},
        {"spanID": "b", "process": {"serviceName": "inline"}, "references": [reference("FOLLOWS_FROM", "a")], **times},
        {"spanID": "c", "references": references, "tags": tags(error="true"), "logs": logs, **times},
        {"spanID": "d", "tags": tags(otel__status_code="ERROR", otel__status_description="no"), **times},
    ]
    trace = {"traceID": "AB12CD34EF5678", "spans": spans, "processes": {"p1": {"serviceName": "shop", "tags": None}}}
    a, b, c, _ = read_back = read_document(trace)
    assert (a.trace_id, a.start_ns, a.end_ns - a.start_ns) == ("ab12cd34ef5678".zfill(32), 1700000000000001000, 1500000)
    assert [one.origin.service for one in (a, b, c)] == ["shop", "inline", "unknown_service"]
    assert [link.span_id for link in c.links] == ["far", "b"]
    steps = [as_step(one, 1, 1, "run") for one in read_back]
    assert [(step.parent_key, step.error_type, step.error_message) for step in steps] == [
        (None, None, None),
        ("a", None, None),
        ("a", "Timeout", "slow"),
        (None, "Error", "no"),
    ]
