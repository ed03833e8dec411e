"""/v1/traces on a running server, with the real exporter and a real Celery app."""

import gzip
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from console.postgres import database_url
from sources.traces.endpoint import MAX_BYTES
from tests.support.server import environment_without_settings
from tests.support.spans import span
from tests.support.waiting import wait_for

PROTOBUF, JSON = "application/x-protobuf", "application/json"


def post(server, body, media_type=JSON, key="test", **headers):
    headers = {"content-type": media_type, "authorization": f"Bearer {key}", **headers}
    content = body if isinstance(body, bytes) else json.dumps({"resourceSpans": body})
    return server.http.post("/v1/traces", content=content, headers=headers)


def find(server, text):
    [found] = server.get("runs", q=text)["items"]
    return server.get(f"runs/{found['run_id']}")


def exporter_settings(server):
    return {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20test"}


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_python_exporter(server, monkeypatch, compression):
    for name, value in exporter_settings(server).items():
        monkeypatch.setenv(name, value)
    provider = TracerProvider(resource=Resource({"service.name": "exporter"}), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(compression=compression)))
    tracer = provider.get_tracer("library", "1.2")
    told = {"text": "", "big": 2**63 - 1, "ratio": 0.5, "flag": False, "list": ["a", "b"]}
    with tracer.start_as_current_span("report", attributes=told, kind=trace.SpanKind.SERVER) as root:
        link = trace.Link(root.get_span_context())
        with pytest.raises(KeyError), tracer.start_as_current_span("look up", links=[link]):
            raise KeyError("price")
    provider.shutdown()

    trace_id = f"{root.get_span_context().trace_id:032x}"
    run = find(server, trace_id)
    assert (run["app_id"], run["function_id"], run["status"]) == ("exporter", "report", "completed")
    outer, inner = run["steps"]
    about = {"otel.resource": {"service.name": "exporter"}, "otel.scope": "library 1.2", "otel.kind": "server"}
    assert outer["metadata"] == told | about
    assert (inner["error"]["name"], inner["error"]["message"]) == ("KeyError", "'price'")
    assert "raise KeyError" in inner["error"]["stack"]
    assert inner["metadata"]["otel.links"][0]["trace_id"] == trace_id


@pytest.mark.parametrize("mode", ["children", "links"])
def test_a_celery_app(server, mode):
    command = [sys.executable, "-P", Path(__file__).with_name("celery_app.py"), f"celery-{mode}", mode]
    settings = environment_without_settings() | exporter_settings(server)
    task_ids = json.loads(subprocess.run(command, env=settings, stdout=subprocess.PIPE, check=True).stdout)

    recovered, failed = (find(server, task_id) for task_id in task_ids)
    for run, tries in ((recovered, ["failed", "completed"]), (failed, ["failed"] * 3)):
        [step] = [step for step in run["steps"] if step["step_name"] == "run/shop.charge"]
        assert (run["function_id"], run["status"]) == ("shop.charge", tries[-1])
        assert [attempt["status"] for attempt in step["attempts"]] == tries
        assert step["attempts"][0]["error"] == {"name": "TimeoutError", "message": "the bank is slow"}
        assert [step["step_name"] for step in run["steps"]].count("call the bank") == len(tries)
    assert failed["error"]["name"] == "TimeoutError"
    app = f"celery-{mode}"
    assert sorted(run["function_id"] for run in server.get("runs", app=app)["items"]) == [
        "POST /checkout",
        *["shop.charge"] * 2,
    ]
    assert len(server.get("functions", app=app)["items"]) == 2


def test_bad_spans_are_counted_and_the_rest_kept(server):
    trace_id = random.getrandbits(128)
    answer = post(server, [span(1, trace=trace_id, name="\ud83d"), span(2, traceId="xyz"), span(0, trace=trace_id)])
    partial = {"rejectedSpans": "2", "errorMessage": "The trace id 'xyz' is not 32 hex digits."}
    assert (answer.status_code, answer.json()) == (200, {"partialSuccess": partial})
    assert len(find(server, f"{trace_id:032x}")["steps"]) == 1

    request = service.ExportTraceServiceRequest()
    request.resource_spans.add().scope_spans.add().spans.add(name="short", trace_id=b"1", span_id=b"2")
    answer = post(server, request.SerializeToString(), PROTOBUF)
    assert service.ExportTraceServiceResponse.FromString(answer.content).partial_success.rejected_spans == 1


@pytest.mark.parametrize(("media_type", "empty"), [(PROTOBUF, b""), (JSON, b"{}")])
def test_answers_are_in_the_type_of_the_request(server, media_type, empty):
    def refusal(body, **options):
        answer = post(server, body, media_type, **options)
        assert answer.headers["content-type"] == media_type
        message = answer.json()["message"] if media_type == JSON else Status.FromString(answer.content).message
        return f"{answer.status_code} {message}"

    gzipped = {"content-encoding": "gzip"}
    assert post(server, gzip.compress(empty), media_type, **gzipped).content == empty
    assert refusal(empty, key="wrong").startswith("401 The ingest key is wrong.")
    assert refusal(b"[\xff").startswith("400 The body is not an ExportTraceServiceRequest")
    assert refusal(gzip.compress(b" " * 99)[:-9], **gzipped).startswith("400 The body is not gzip")
    assert refusal(gzip.compress(b" " * 2**20) * (MAX_BYTES // 2**20 + 1), **gzipped).startswith("413 ")
    assert refusal(empty, **{"content-encoding": "br"}).startswith("415 ")


def test_a_request_that_waits_holds_up_no_event_and_is_to_be_retried_if_the_database_goes(server):
    trace_id = random.getrandbits(128)
    spans = [span(1, trace=trace_id)]
    waiting = "SELECT pid FROM pg_locks WHERE relation = 'traces_taskspan'::regclass AND NOT granted"
    with psycopg.connect(database_url(server.data_dir)) as database, ThreadPoolExecutor() as pool:
        database.execute("LOCK traces_taskspan")
        request = pool.submit(post, server, spans)
        writers = wait_for(lambda: database.execute(waiting).fetchall())
        assert server.send("beside-spans")
        for writer in writers:
            database.execute("SELECT pg_terminate_backend(%s)", writer)
        database.rollback()
        answer = request.result()
    assert (answer.status_code, answer.headers["retry-after"], answer.json()["code"]) == (503, "1", 14)
    assert post(server, spans).status_code == 200
    assert find(server, f"{trace_id:032x}")["status"] == "completed"
