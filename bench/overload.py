"""Floods each route of a fresh `stepwell dev`, on loopback, while its database is stalled, and watches its memory."""

import argparse
import asyncio
import json
import time
from collections import Counter

import aiohttp
import psutil
import psycopg
import uvloop

from console import postgres
from tests.support.directories import scratch_directory
from tests.support.server import Server


def event(size: int) -> bytes:
    return json.dumps({"name": "flood", "data": {"text": "x" * size}}).encode()


def span(size: int) -> bytes:
    one = {"traceId": "1" * 32, "spanId": "1" * 16, "name": "flood", "startTimeUnixNano": str(time.time_ns())}
    one["attributes"] = [{"key": "text", "value": {"stringValue": "x" * size}}]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]}).encode()


def checkpoint(size: int) -> bytes:
    return json.dumps({"qi_id": "1", "steps": [{"id": "a", "op": "StepRun", "data": "x" * size}]}).encode()


# A label, the connections, the path and the body. With no body it is a GET.
FLOODS = [
    ("Events of 200 B", 3_000, "/e/key", event(200)),
    ("Events of 2 MB", 300, "/e/key", event(2_000_000)),
    ("Batches of 5,000 events", 300, "/e/key", json.dumps([{"name": "flood"}] * 5_000).encode()),
    ("Checkpoints of 2 MB", 300, "/v1/checkpoint/run/async", checkpoint(2_000_000)),
    ("Spans of 2 MB", 300, "/v1/traces", span(2_000_000)),
    ("Realtime, 400 kB", 300, "/v1/realtime/publish?channel=a&topic=b", event(400_000)),
    ("Pages", 1_000, "/env/dev/runs/", None),
]


async def flood(url: str, connections: int, body: bytes | None, seconds: float, web: psutil.Process) -> str:
    answers: Counter[str] = Counter()

    async def send_for_ever(http: aiohttp.ClientSession) -> None:
        while True:
            try:
                async with http.request("POST" if body else "GET", url, data=body) as response:
                    await response.read()
                    is_bare = response.status == 503 and "Retry-After" not in response.headers
                    answers[f"{response.status}{' with no Retry-After' * is_bare}"] += 1
            except aiohttp.ClientError as error:
                answers[type(error).__name__] += 1
            await asyncio.sleep(1)

    connector, idle, peak, threads = aiohttp.TCPConnector(limit=0), web.memory_info().rss, 0, 0
    async with aiohttp.ClientSession(connector=connector, headers={"Content-Type": "application/json"}) as http:
        senders = [asyncio.create_task(send_for_ever(http)) for _ in range(connections)]
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            await asyncio.sleep(0.1)
            peak, threads = max(peak, web.memory_info().rss), max(threads, web.num_threads())
        for sender in senders:
            sender.cancel()
    return f"{idle / 2**20:8.0f}{peak / 2**20:8.0f}{threads:9}  {dict(answers)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=15, help="for each flood")
    parser.add_argument("--only", default="", help="a word of its label")
    arguments = parser.parse_args()
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (8_192, psutil.Process().rlimit(psutil.RLIMIT_NOFILE)[1]))
    print(f"{'Flood':26}{'Senders':>8}{'Idle MB':>8}{'Peak MB':>8}{'Threads':>9}  Answers")
    with scratch_directory() as directory:
        for label, connections, path, body in (one for one in FLOODS if arguments.only.lower() in one[0].lower()):
            with (
                Server("dev", "--data-dir", directory) as server,
                psycopg.connect(postgres.database_url(directory)) as stall,
            ):
                stall.execute("LOCK events_event, runs_run, runs_attempt")
                result = uvloop.run(flood(server.url + path, connections, body, arguments.seconds, server.role("web")))
            print(f"{label:26}{connections:8}{result}", flush=True)


if __name__ == "__main__":
    main()
