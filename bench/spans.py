"""Times spans sent to /v1/traces, 500 a request, against a bare COPY of the same rows into the same tables."""

import argparse
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import psycopg
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from console.postgres import database_url
from tests.support.directories import scratch_directory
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


def empty(database: psycopg.Connection) -> None:
    database.execute(f"TRUNCATE {', '.join(TABLES)}, runs_failure, runs_delta, runs_rollup")


def time_requests(server: Server, bodies: list[bytes], media_type: str, senders: int) -> float:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thousands", type=int, default=50, help="of spans")
    parser.add_argument("--per-trace", type=int, nargs="+", default=[1, 12, 5_000], help="spans in each trace")
    parser.add_argument("--senders", type=int, default=2, help="requests at once")
    options = parser.parse_args()
    count = 1000 * options.thousands
    with (
        scratch_directory() as directory,
        Server("dev", "--data-dir", directory) as server,
        psycopg.connect(database_url(directory), autocommit=True) as database,
    ):
        for per_trace in options.per_trace:
            requests = make_requests(count, per_trace)
            for media_type, encode in (("x-protobuf", ExportTraceServiceRequest.SerializeToString), ("json", as_json)):
                bodies = list(map(encode, requests))
                time_requests(server, bodies[:2], f"application/{media_type}", 2)  # loads what is loaded late
                empty(database)
                seconds = time_requests(server, bodies, f"application/{media_type}", options.senders)
                assert database.execute("SELECT count(*) FROM runs_attempt").fetchone() == (count,)
                bare = time_copy(database)
                print(f"{per_trace:,} a trace, {media_type}: {count / seconds:,.0f} spans/s,", end=" ")
                print(f"bare COPY {count / bare:,.0f}, ratio {bare / seconds:.2f}", flush=True)
                empty(database)


if __name__ == "__main__":
    main()
