"""Runs from elsewhere: Stepwell's own JSON, OTLP, Jaeger and Temporal histories."""

import base64
import copy
import gzip
import json
from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from events.models import Event
from events.store import EventRefused
from runs.models import Run
from sources.files.cursor import Cursor
from sources.files.reading import read_file
from sources.problems import Unreadable
from sources.temporal.control.arguments import read_arguments, read_input
from sources.temporal.history.payloads import input_text
from sources.traces import otlp, protobuf
from sources.traces.store import store_spans
from tests.properties.checks import assert_run_can_be_read, exactly, undone
from tests.properties.inputs import bodies, for_any, mutants
from tests.support.transfer import exported, imported, try_import

EARLY, LATE = "2026-03-12T14:05:00Z", "2026-03-12T14:05:09Z"
TIMED = {"queued_at": EARLY, "started_at": EARLY, "ended_at": LATE, "duration_ms": 9_000}
FAILED = {"status": "failed", "error": {"name": "SMTPError", "message": "550", "stack": "at send"}, **TIMED}
EVENT = {"id": "e1", "name": "invoice/due", "data": {"id": 42}, "ts": 1, "received_at": EARLY, "extras": {"v": "1"}}
USED = {"model": "small", "input_tokens": 3, "reply_id": "r1", "input": [1], "output": {"pages": 2}}
STEPS = [
    {"id": "a", "name": "render", "status": "completed", "metadata": {"size": 1}, "position": 0, **USED, **TIMED},
    {"name": "email", "parent": "a", "attempts": [{"number": 1, **FAILED}, {"error_type": "Refused", **FAILED}]},
    {"name": "pause", "kind": "sleep", "status": "sleeping", "started_at": EARLY, "wake_at": LATE, "child_run": "c"},
]
LINKS = {"parent": "p", "replay_of": "r", "external_id": "x", "external_status": "Failed", "failed_step": "email"}
RUN = {"id": "i-1", "app": "billing", "function": "send", "function_name": "Send", "event": EVENT, "steps": STEPS}
NATIVE = [RUN | LINKS | FAILED, RUN | LINKS | FAILED | {"source": "engine", "active_ms": 5, "scheduled_at": EARLY}]


def span(number, parent, **attributes):
    return {
        "traceId": "ab" * 16,
        "spanId": f"cd{number:014x}",
        "parentSpanId": f"cd{parent:014x}",
        "name": "run/charge",
        "kind": 2,
        "startTimeUnixNano": "1773324300000000000",
        "endTimeUnixNano": "1773324301000000000",
        "attributes": [{"key": key, "value": value} for key, value in attributes.items()],
    }


def text(value):
    return {"stringValue": value}


RAISED = [{"key": f"exception.{key}", "value": text("Boom")} for key in ("type", "message", "stacktrace")]
TASK = {"celery.action": text("run"), "messaging.message.id": text("t1"), "celery.retries": {"intValue": "1"}}
NESTED = {"arrayValue": {"values": [{"doubleValue": 0.5}, {"kvlistValue": {"values": RAISED[:1]}}]}}
SPANS = [
    span(1, 1, list=NESTED, **{"gen_ai.usage.input_tokens": {"intValue": "3"}}),
    span(2, 1, **TASK, **{"celery.state": text("RETRY"), "celery.retry.reason": text("Retry in 2s: Boom('no')")})
    | {
        "status": {"code": 2, "message": "no"},
        "events": [{"name": "exception", "timeUnixNano": "5", "attributes": RAISED}],
    },
]
RESOURCE = {"attributes": [{"key": "service.name", "value": text("shop")}]}
OTLP = {"resourceSpans": [{"resource": RESOURCE, "scopeSpans": [{"scope": {"name": "web"}, "spans": SPANS}]}]}

JAEGER_SPAN = {"spanID": "ab" * 8, "operationName": "get", "startTime": 1773324300000000, "duration": 900}
JAEGER_CHILD = JAEGER_SPAN | {
    "spanID": "cd" * 8,
    "processID": "p1",
    "references": [{"refType": "CHILD_OF", "spanID": "ab" * 8}],
    "tags": [{"key": "error", "value": True}, {"key": "span.kind", "value": "client"}, {"key": "n", "value": 1}],
    "logs": [{"timestamp": 1773324300000000, "fields": [{"key": "event", "value": "error"}]}],
}
PROCESSES = {"p1": {"serviceName": "shop", "tags": [{"key": "port", "value": 80}]}}
JAEGER = {"data": [{"traceID": "ab" * 16, "spans": [JAEGER_SPAN, JAEGER_CHILD], "processes": PROCESSES}]}


def history(*events):
    return {
        "events": [
            {"eventId": str(number), "eventTime": EARLY if number < 3 else LATE, f"{kind}EventAttributes": attributes}
            for number, (kind, attributes) in enumerate(events, 1)
        ]
    }


ENCODED = {"metadata": {"encoding": base64.b64encode(b"json/plain").decode()}, "data": "eyJpZCI6IDF9"}
FAILURE = {"message": "no", "stackTrace": "at f", "applicationFailureInfo": {"type": "Boom", "details": [1]}}
STARTED = {"workflowType": {"name": "Order"}, "workflowId": "o-1", "input": {"payloads": [ENCODED, {"id": 1.5}]}}
HISTORIES = [
    history(
        ("workflowExecutionStarted", STARTED | {"memo": {"fields": {"a": {"b": 1}}}, "firstWorkflowTaskBackoff": "1s"}),
        ("workflowTaskScheduled", {"attempt": 1}),
        ("workflowTaskStarted", {"scheduledEventId": "2"}),
        ("workflowTaskCompleted", {"startedEventId": "3"}),
        ("activityTaskScheduled", {"activityType": {"name": "charge"}, "retryPolicy": {"maximumAttempts": 3}}),
        ("activityTaskStarted", {"scheduledEventId": "5", "attempt": 2, "lastFailure": FAILURE}),
        ("activityTaskFailed", {"scheduledEventId": "5", "failure": FAILURE}),
        ("workflowExecutionFailed", {"failure": {"activityFailureInfo": {"scheduledEventId": "5"}, "cause": FAILURE}}),
    ),
    history(
        (
            "workflowExecutionStarted",
            STARTED | {"continuedExecutionRunId": "r", "initiator": "Retry", "identity": "me"},
        ),
        ("timerStarted", {"timerId": "t", "startToFireTimeout": "60s"}),
        ("markerRecorded", {"markerName": "LocalActivity", "details": {"data": [{"ActivityType": "a", "Attempt": 2}]}}),
        ("workflowExecutionSignaled", {"signalName": "pay", "input": [{"id": 1}]}),
        ("startChildWorkflowExecutionInitiated", {"workflowType": {"name": "Ship"}, "input": [{"id": 1}]}),
        ("workflowTaskFailed", {"cause": "NonDeterministicError", "failure": FAILURE}),
    ),
]
FORMATS = {"native": NATIVE, "otlp": [OTLP], "jaeger": [JAEGER], "temporal": HISTORIES}


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_is_refused_whole_or_its_runs_can_be_read(environment, name):
    def problems_with(body):
        with undone():
            result = try_import(environment, body)
            assert Run.objects.exists() != bool(result.problems)
            for run_id in Run.objects.values_list("id", flat=True):
                assert_run_can_be_read(run_id)
            return result.problems

    @for_any(12, bodies(*FORMATS[name]))
    def check(body):
        assert all(problem.startswith("file-1.json: ") for problem in problems_with(body))

    assert [problems_with(json.dumps(valid)) for valid in FORMATS[name]] == [[]] * len(FORMATS[name])
    check()


def test_a_history_with_odd_times_gives_a_run_that_can_be_exported(environment):
    clock_set_back, long_timer = copy.deepcopy(HISTORIES)
    clock_set_back["events"][3]["eventTime"] = EARLY
    long_timer["events"][1]["timerStartedEventAttributes"]["startToFireTimeout"] = "315576000000s"
    imported(environment, json.dumps(clock_set_back), json.dumps(long_timer))
    assert Run.objects.get(status="failed").active_ms == 0
    assert imported(environment, exported(environment)).run_count == 2

    long_timer["events"][0]["eventTime"] = "0001-01-01T00:00:00Z"
    (problem,) = try_import(environment, json.dumps(long_timer)).problems
    assert problem.endswith("event 1: Its eventTime is not between the years 1900 and 9000.")


def test_an_odd_number_in_a_history_is_kept_in_a_payload_and_refused_as_a_count(environment):
    whole = json.dumps(HISTORIES[0])
    imported(environment, whole.replace("1.5", "NaN"))
    assert json.loads(Event.objects.get().payload) == {"args": [{"id": 1}, '{"id":NaN}']}
    for number in ("2.5", "Infinity", "1e999999999"):
        (problem,) = try_import(environment, whole.replace('"attempt": 2', f'"attempt": {number}')).problems
        assert "event 6: Couldn't parse integer" in problem


def outcome_of(content):
    try:
        return list(read_file(BytesIO(content), "runs.json", 2**20))
    except Unreadable as problem:
        return str(problem)


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_reads_the_same_when_gzipped(name):
    @for_any(60, bodies(*FORMATS[name]))
    def check(body):
        packed = gzip.compress(body, 1)
        assert outcome_of(packed) == outcome_of(body)
        assert isinstance(outcome_of(packed[:-9]), str)

    check()


@for_any(100, mutants(JAEGER_CHILD), st.integers(1, 200))
def test_the_cursor_agrees_with_the_standard_library(whole, length):
    cursor = Cursor(whole[start : start + length] for start in range(0, len(whole), length))
    try:
        json.loads(whole)
    except (ValueError, RecursionError):
        with pytest.raises(Unreadable):
            cursor.value()
    else:
        assert cursor.text() == whole


def store_request(environment, reader, body):
    with undone(), suppress(Unreadable):
        spans = [reader.read_piece(*piece) for piece in reader.split_request(body)]
        store_spans(environment.id, spans, pytest.fail)
        assert Run.objects.exists() == bool(spans)


@for_any(20, bodies(OTLP))
def test_a_request_in_json_is_refused_or_stored(environment, body):
    store_request(environment, otlp, body)


@for_any(20, st.randoms(use_true_random=True))
def test_a_request_in_protobuf_is_refused_or_stored(environment, random):
    one = {"trace_id": b"t" * 16, "span_id": b"s" * 8, "name": "get", "start_time_unix_nano": 2**60}
    one["attributes"] = [{"key": "a", "value": {"double_value": 1e308}}, {"key": "b", "value": {"string_value": "c"}}]
    one["events"] = [{"name": "exception", "time_unix_nano": 2**60}]
    request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [one]}]}])
    body = bytearray(request.SerializeToString())
    body[random.randrange(len(body))] = random.choice([0, 1, 0x7F, 0xFF])
    store_request(environment, protobuf, bytes(body))


@for_any(100, mutants([{"plan": "gold", "seats": [1, 2.5]}, "note", 12]))
def test_typed_arguments_are_refused_or_reach_temporal_as_they_were_written(text):
    with suppress(EventRefused):
        arguments = read_arguments(text).payloads
        assert [exactly(one.data) for one in arguments] == exactly(text)
        assert list(read_input(input_text(arguments), arguments).payloads) == list(arguments)
