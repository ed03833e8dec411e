"""Times spans sent to /v1/traces, 500 a request, against a bare COPY of the same rows into the same tables."""

import math
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec
import psycopg
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench.report import Options, Row, run
from bench.stage import fresh_stage
from tests.support.server import Server

PER_REQUEST = 500
TABLES = ("traces_assembly", "events_event", "runs_run", "runs_attempt")
RESOURCE = {"service.name": "shop", "service.version": "4.2.0", "host.name": "web-3", "telemetry.sdk.language": "go"}


def set_attributes(message, attributes: dict[str, str | int]) -> None:  # noqa: ANN001
    for key, value in attributes.items():
        setattr(message.attributes.add(key=key).value, "int_value" if isinstance(value, int) else "string_value", value)


def make_requests(count: int, per_trace: int) -> list[ExportTraceServiceRequest]:
    """Each root follows its children, and a request may end in the middle of a trace. One span in 50 fails."""
    chance, began, requests = random.Random(0), time.time_ns() - 600 * 10**9, []
    for number in range(count):
        if number % PER_REQUEST == 0:
            requests.append(request := ExportTraceServiceRequest())
            group = request.resource_spans.add()
            set_attributes(group.resource, RESOURCE)
            spans = group.scope_spans.add().spans
        if number % per_trace == 0:
            trace_id, root_id, route = chance.randbytes(16), chance.randbytes(8), chance.choice("abcdefghij")
            start = began + number * 10**6
        span = spans.add(trace_id=trace_id, span_id=root_id, name=f"GET /{route}", kind=2, start_time_unix_nano=start)
        if (number + 1) % per_trace:
            span.span_id, span.parent_span_id, span.name = chance.randbytes(8), root_id, f"query {number % 7}"
            span.start_time_unix_nano += chance.randrange(10**7)
        span.end_time_unix_nano = span.start_time_unix_nano + chance.randrange(10**8)
        span.status.code = 2 if chance.random() < 0.02 else 0
        told = {"user.id": f"u-{chance.randrange(10**6)}", "server.address": "db.internal", "server.port": 5432}
        set_attributes(span, told | {"db.query.text": "SELECT * FROM orders WHERE id = $1", "rows": number % 100})
    return requests


def as_json(request: ExportTraceServiceRequest) -> bytes:
    whole = MessageToDict(request, use_integers_for_enums=True)
    [group] = request.resource_spans
    for fields, span in zip(
        whole["resourceSpans"][0]["scopeSpans"][0]["spans"], group.scope_spans[0].spans, strict=True
    ):
        fields |= {
            "traceId": span.trace_id.hex(),
            "spanId": span.span_id.hex(),
            "parentSpanId": span.parent_span_id.hex(),
        }
    return msgspec.json.encode(whole)


ENCODINGS = {
    "protobuf": ("application/x-protobuf", ExportTraceServiceRequest.SerializeToString),
    "JSON": ("application/json", as_json),
}


def empty(database: psycopg.Connection) -> None:
    database.execute(f"TRUNCATE {', '.join(TABLES)}, runs_failure, runs_delta, runs_rollup")


def time_requests(server: Server, bodies: list[bytes], media_type: str, senders: int = 2) -> float:
    """Each sender has a stretch of the requests, and sends them one after another, as an exporter does."""

    def post(first: int) -> None:
        for body in bodies[first : first + share]:
            answer = server.http.post("/v1/traces", content=body, headers={"content-type": media_type})
            assert answer.raise_for_status().content in (b"", b"{}")

    share, began = math.ceil(len(bodies) / senders), time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(post, range(0, len(bodies), share)))
    return time.perf_counter() - began


def time_copy(database: psycopg.Connection) -> float:
    """What is stored is read out first. Then each table takes one COPY, all in one transaction."""
    rows = {}
    for table in TABLES:
        with database.cursor().copy(f"COPY {table} TO STDOUT") as copy:
            rows[table] = b"".join(copy)
    empty(database)
    began = time.perf_counter()
    with database.transaction():
        for table, text in rows.items():
            with database.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                copy.write(text)
    return time.perf_counter() - began


def measure(options: Options) -> Iterator[Row]:
    count = options.sized(20_000, least=PER_REQUEST)
    with fresh_stage() as stage:
        for per_trace in (1, 12, min(5_000, count)):
            requests = make_requests(count, per_trace)
            for name, (media_type, encode) in ENCODINGS.items():
                bodies = list(map(encode, requests))
                time_requests(stage, bodies[:2], media_type)  # loads what is loaded late
                empty(stage.database)
                pace = count / time_requests(stage, bodies, media_type)
                assert stage.value("SELECT count(*) FROM runs_attempt") == count
                label = f"{count:,} spans as {name}, {per_trace:,} a trace"
                yield Row(label, pace, "spans/s", count / time_copy(stage.database), "spans/s by `COPY`", least=1 / 3)
                empty(stage.database)


if __name__ == "__main__":
    run(__doc__, spans=measure)
