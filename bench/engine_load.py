"""Time any server that speaks the Inngest SDK protocol, on loopback.

The script is both the app and the sender. It registers one function of
``--steps`` sequential steps, sends events, and stops the clock when the last
run has returned. The app answers the wire protocol directly, so the figures
show the server's cost and not an SDK's.

    engine_load.py --server http://127.0.0.1:8288 throughput --runs 5000
    engine_load.py --server http://127.0.0.1:8288 latency --runs 50 --steps 10
    engine_load.py --server http://127.0.0.1:8288 intake --runs 20000 --batch 1
    engine_load.py backlog --runs 1000000 --config '{"throttle": {"limit": 1, "period": "1d"}}'

Needs aiohttp and uvloop. Prints one JSON object.
"""

import argparse
import asyncio
import hashlib
import json
import socket
import statistics
import threading
import time
import uuid
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

import aiohttp
import uvloop
from aiohttp import web

SDK = "inngest-py:v0.5.19"
SDK_HEADERS = {"X-Inngest-Sdk": SDK, "X-Inngest-Req-Version": "2"}
SLEEP = {"id": "sleep", "op": "Sleep", "name": "30d"}


@dataclass
class Load:
    """An app and a sender of its events. Inside `with`, the app is registered and served from a thread."""

    server: str
    steps: int = 3
    step_ms: int = 0
    config: dict[str, Any] = field(default_factory=dict)  # flow control
    functions: int = 1  # each has its own event, and they take turns
    is_parallel: bool = False
    note: Any = "x" * 200  # in each event
    output: Any = None  # of each step, in place of its number
    then: dict[str, Any] | None = None  # an operation at which a run stops, where it would have returned
    senders: int = 16
    timeout: float = 900
    event_key: str = "load"
    signing_key: str = "abcd1234"

    def __enter__(self) -> Self:
        self.name = f"load-{uuid.uuid4().hex[:8]}"
        self.event = f"{self.name}/order.placed"
        self.calls = self.most_in_flight = self._in_flight = self._expected = 0
        self._step_ids = [hashlib.sha1(f"step-{n}".encode()).hexdigest() for n in range(self.steps)]
        self._finished: set[int] = set()
        self._all_finished = asyncio.Event()
        self._loop = uvloop.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._wait(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self._wait(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def send(self, events: int, batch: int = 100, name: str | None = None) -> float:
        """Seconds until the last event is acknowledged."""
        return self._wait(self._send(events, batch, name or self.event))

    def run(self, runs: int, batch: int = 100) -> float:
        """Seconds until the last run has returned."""
        return self._wait(self._run(runs, batch))

    def warm(self) -> Self:
        self.run(5, 1)
        return self

    def steps_per_s(self, runs: int, batch: int = 100) -> float:
        return runs * self.steps / self.run(runs, batch)

    def events_per_s(self, events: int, batch: int) -> float:
        return events / self.send(events, batch, f"{self.name}/unheard")

    def median_ms(self, runs: int = 50) -> float:
        return 1000 * statistics.median(self.run(1) for _ in range(runs))

    def _wait(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, self.timeout), self._loop).result()

    async def _start(self) -> None:
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self._runner = web.ServerRunner(web.Server(self._answer, access_log=None))
        await self._runner.setup()
        await web.SockSite(self._runner, listener, backlog=4096).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/inngest"
        functions = [self._function(url, number) for number in range(self.functions)]
        app = {"url": url, "deployType": "ping", "appName": self.name, "sdk": SDK, "v": "0.1", "functions": functions}
        token = hashlib.sha256(bytes.fromhex(self.signing_key)).hexdigest()
        self._http = aiohttp.ClientSession(self.server, raise_for_status=True)
        await self._http.post("/fn/register", json=app, headers={"Authorization": f"Bearer {token}", **SDK_HEADERS})
        await asyncio.sleep(1)

    async def _stop(self) -> None:
        await self._http.close()
        await asyncio.sleep(0.2)
        await self._runner.cleanup()

    def _function(self, url: str, number: int) -> dict[str, Any]:
        slug = f"{self.name}-work{number or ''}"
        runtime = {"type": "http", "url": f"{url}?fnId={slug}&stepId=step"}
        return {
            "id": slug,
            "name": f"work{number or ''}",
            "triggers": [{"event": f"{self.event}{number or ''}"}],
            "steps": {"step": {"id": "step", "name": "step", "runtime": runtime}},
            **self.config,
        }

    async def _send(self, events: int, batch: int, name: str) -> float:
        starts, began = iter(range(0, events, batch)), time.perf_counter()

        def event(n: int) -> dict[str, Any]:
            data = {"n": n, "user": f"u{n % 997}", "note": self.note}
            return {"name": f"{name}{n % self.functions or ''}", "data": data}

        async def sender() -> None:
            for start in starts:
                body = list(map(event, range(start, min(start + batch, events))))
                async with self._http.post(f"/e/{self.event_key}", json=body) as reply:
                    await reply.read()

        await asyncio.gather(*(sender() for _ in range(self.senders)))
        return time.perf_counter() - began

    async def _run(self, runs: int, batch: int) -> float:
        self._finished, self._expected, self.calls = set(), runs, 0
        self._all_finished.clear()
        began = time.perf_counter()
        await self._send(runs, batch, self.event)
        await self._all_finished.wait()
        return time.perf_counter() - began

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        if request.method != "POST":
            return web.json_response({}, headers=SDK_HEADERS)
        call = json.loads(await request.content.read())
        self.calls += 1
        if operations := await self._operations(request, call["steps"]):
            return web.json_response(operations, status=206, headers=SDK_HEADERS)
        self._finished.add(call["event"]["data"]["n"])
        if len(self._finished) == self._expected:
            self._all_finished.set()
        if self.then:
            return web.json_response([self.then], status=206, headers=SDK_HEADERS)
        return web.json_response("done", headers=SDK_HEADERS)

    async def _operations(self, request: web.BaseRequest, saved: dict[str, Any]) -> list[dict[str, Any]]:
        if not self.is_parallel:
            return [await self._run_step(len(saved))] if len(saved) < self.steps else []
        if (asked := request.query["stepId"]) != "step":
            return [await self._run_step(self._step_ids.index(asked))]
        return [self._step(n, "StepPlanned") for n, step_id in enumerate(self._step_ids) if step_id not in saved]

    async def _run_step(self, n: int) -> dict[str, Any]:
        if self.step_ms:
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
            await asyncio.sleep(self.step_ms / 1000)
            self._in_flight -= 1
        return self._step(n, "StepRun") | {"data": self.output or {"n": n}}

    def _step(self, n: int, operation: str) -> dict[str, Any]:
        return {"id": self._step_ids[n], "op": operation, "name": f"step-{n}", "displayName": f"step-{n}"}


def figures_of(load: Load, mode: str, runs: int, batch: int) -> dict[str, float]:
    if mode == "backlog":
        return {"seconds": load.send(runs, batch)}
    load.warm()
    if mode == "intake":
        return {"events_per_s": load.events_per_s(runs, batch)}
    if mode == "latency":
        return {"p50_ms": load.median_ms(runs)}
    pace, extra_calls = runs / load.run(runs, batch), load.calls - runs * (load.steps + 1)
    return {"runs_per_s": pace, "steps_per_s": pace * load.steps, "extra_calls": extra_calls}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["throughput", "latency", "intake", "backlog"])
    parser.add_argument("--server", default="http://127.0.0.1:8288")
    parser.add_argument("--event-key", default=Load.event_key)
    parser.add_argument("--signing-key", default=Load.signing_key, help="hex, without a signkey- prefix")
    parser.add_argument("--runs", type=int, default=2000, help="runs, or events in intake mode")
    parser.add_argument("--steps", type=int, default=Load.steps)
    parser.add_argument("--step-ms", type=int, default=0, help="how long each step takes")
    parser.add_argument("--functions", type=int, default=1, help="that share the runs")
    parser.add_argument("--parallel", dest="is_parallel", action="store_true", help="a run's steps all start at once")
    parser.add_argument("--config", type=json.loads, default={}, help="the function's flow control, as JSON")
    parser.add_argument("--batch", type=int, default=100, help="events in one request")
    parser.add_argument("--senders", type=int, default=Load.senders, help="requests in flight")
    parser.add_argument("--timeout", type=float, default=Load.timeout)
    options = vars(parser.parse_args())
    if urlsplit(options["server"]).hostname not in {"127.0.0.1", "localhost", "::1"}:
        parser.error("--server must be on loopback")
    mode, runs, batch = map(options.pop, ("mode", "runs", "batch"))
    with Load(**options) as load:
        figures = {name: round(figure, 1) for name, figure in figures_of(load, mode, runs, batch).items()}
    print(json.dumps({"mode": mode, "runs": runs, "steps": load.steps, **figures}))


if __name__ == "__main__":
    main()
