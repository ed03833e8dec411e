"""Times `stepwell import` on large files, with its peak memory, and how long live spans wait meanwhile."""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from tests.support.directories import scratch_directory
from tests.support.server import STEPWELL, Server, environment_without_settings

RESOURCE = json.dumps({"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]})
SPANS_A_LINE = 500
START_S = 1_700_000_000


def otlp_span(number: int, trace_length: int) -> str:
    trace, place = divmod(number, trace_length)
    is_root, start = place == trace_length - 1, START_S * 10**9 + number * 10**6
    attributes = {"http.method": "GET", "url.path": f"/orders/{number}", "db.system": "postgresql"}
    span = {
        "traceId": f"{trace + 1:032x}",
        "spanId": f"{place + 1:016x}",
        "parentSpanId": "" if is_root else f"{trace_length:016x}",
        "name": "checkout" if is_root else f"query-{place % 9}",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 900_000),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }
    return json.dumps(span)


def request(numbers: range, trace_length: int) -> Iterator[str]:
    yield f'{{"resourceSpans":[{{"resource":{RESOURCE},"scopeSpans":[{{"scope":{{"name":"bench"}},"spans":['
    for number in numbers:
        yield ("," if number != numbers.start else "") + otlp_span(number, trace_length)
    yield "]}]}]}\n"


def json_lines(spans: int) -> Iterator[str]:
    for start in range(0, spans, SPANS_A_LINE):
        yield from request(range(start, min(start + SPANS_A_LINE, spans)), 10)


FORMS = {
    "lines": json_lines,
    "object": lambda spans: request(range(spans), 10),
    "one-trace": lambda spans: request(range(spans), spans),
}


def measure(server: Server, *arguments: object) -> str:
    """Runs the command, and sends a live span of the same function twice a second."""
    command = [STEPWELL, *map(str, arguments), "--data-dir", server.data_dir]
    began, waits = time.perf_counter(), [0.0]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment_without_settings())
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        number, sent = time.time_ns() % 10**10 + 10**9, time.perf_counter()
        body = "".join(request(range(number, number + 1), 1))
        server.http.post("/v1/traces", content=body, headers={"content-type": "application/json"}).raise_for_status()
        waits.append(time.perf_counter() - sent)
        time.sleep(0.5)
    _, process.returncode, usage = ended
    assert process.returncode == 0
    return (
        f"{time.perf_counter() - began:6.1f} s, {usage.ru_utime + usage.ru_stime:6.1f} s of CPU, "
        f"peak {usage.ru_maxrss / 1024:4.0f} MB, longest live request {max(waits) * 1000:4.0f} ms"
    )


def play(form: str, spans: int, with_export: bool) -> None:
    with scratch_directory() as directory:
        file, export = Path(directory, "spans.json"), Path(directory, "export.jsonl")
        with file.open("w") as out:
            out.writelines(FORMS[form](spans))
        print(f"{spans:,} spans, {form}, {file.stat().st_size / 1e6:,.0f} MB")
        with Server("dev", "--data-dir", directory / "first") as server:
            print("  import:           ", measure(server, "import", file), flush=True)
            if with_export:
                print("  export:           ", measure(server, "export", "-o", export), flush=True)
        if with_export:
            with Server("dev", "--data-dir", directory / "second") as server:
                print("  import the export:", measure(server, "import", export), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--forms", choices=FORMS, nargs="+", default=["lines", "object"])
    parser.add_argument("--export", action="store_true", help="Also export the runs, and import that elsewhere.")
    chosen = parser.parse_args()
    for form in chosen.forms:
        for spans in chosen.spans:
            play(form, spans, chosen.export)


main()
