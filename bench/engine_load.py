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
import time
import uuid
from urllib.parse import urlsplit

import aiohttp
import uvloop
from aiohttp import web

SDK = "inngest-py:v0.5.19"
SDK_HEADERS = {"X-Inngest-Sdk": SDK, "X-Inngest-Req-Version": "2"}
PADDING = "x" * 200


class App:
    """One function whose steps return at once, or after ``step_ms``."""

    def __init__(self, steps: int, step_ms: int, config: dict[str, object]) -> None:
        self.config = config
        self.name = f"load-{uuid.uuid4().hex[:8]}"
        self.event = f"{self.name}/order.placed"
        self.step_ids = [hashlib.sha1(f"step-{n}".encode()).hexdigest() for n in range(steps)]
        self.step_ms = step_ms
        self.calls = 0
        self.finished: set[int] = set()
        self.expected = 0
        self.all_finished = asyncio.Event()

    def expect(self, runs: int) -> None:
        self.finished, self.expected, self.calls = set(), runs, 0
        self.all_finished.clear()

    async def handle(self, request: web.Request) -> web.Response:
        if request.method != "POST":
            return web.json_response({}, headers=SDK_HEADERS)
        call = json.loads(await request.read())
        self.calls += 1
        for n, step_id in enumerate(self.step_ids):
            if step_id not in call["steps"]:
                if self.step_ms:
                    await asyncio.sleep(self.step_ms / 1000)
                name = f"step-{n}"
                op = {"id": step_id, "op": "StepRun", "name": name, "displayName": name, "data": {"n": n}}
                return web.json_response([op], status=206, headers=SDK_HEADERS)
        self.finished.add(call["event"]["data"]["n"])
        if len(self.finished) == self.expected:
            self.all_finished.set()
        return web.json_response("done", headers=SDK_HEADERS)

    def registration(self, url: str) -> dict[str, object]:
        slug = f"{self.name}-work"
        runtime = {"type": "http", "url": f"{url}?fnId={slug}&stepId=step"}
        function = {
            "id": slug,
            "name": "work",
            "triggers": [{"event": self.event}],
            "steps": {"step": {"id": "step", "name": "step", "runtime": runtime}},
            **self.config,
        }
        return {"url": url, "deployType": "ping", "appName": self.name, "sdk": SDK, "v": "0.1", "functions": [function]}


async def measure(args: argparse.Namespace) -> dict[str, object]:
    app = App(args.steps, args.step_ms, args.config)
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    runner = web.ServerRunner(web.Server(app.handle, access_log=None))
    await runner.setup()
    await web.SockSite(runner, listener, backlog=4096).start()
    app_url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/inngest"
    token = hashlib.sha256(bytes.fromhex(args.signing_key)).hexdigest()

    async with aiohttp.ClientSession(args.server, raise_for_status=True) as http:

        async def send(name: str, runs: int, batch: int) -> None:
            starts = iter(range(0, runs, batch))

            async def sender() -> None:
                for start in starts:
                    numbers = range(start, min(start + batch, runs))
                    events = [{"name": name, "data": {"n": n, "user": f"u{n % 997}", "note": PADDING}} for n in numbers]
                    async with http.post(f"/e/{args.event_key}", json=events) as reply:
                        await reply.read()

            await asyncio.gather(*(sender() for _ in range(args.senders)))

        async def run(runs: int, batch: int) -> float:
            app.expect(runs)
            began = time.perf_counter()
            await send(app.event, runs, batch)
            await asyncio.wait_for(app.all_finished.wait(), args.timeout)
            return time.perf_counter() - began

        headers = {"Authorization": f"Bearer {token}", **SDK_HEADERS}
        await http.post("/fn/register", json=app.registration(app_url), headers=headers)
        await asyncio.sleep(1)
        if args.mode != "backlog":
            await run(5, 1)

        if args.mode == "backlog":
            await send(app.event, args.runs, args.batch)
            figures = {}
        elif args.mode == "intake":
            began = time.perf_counter()
            await send(f"{app.name}/unheard", args.runs, args.batch)
            figures = {"events_per_s": round(args.runs / (time.perf_counter() - began))}
        elif args.mode == "latency":
            times = sorted([1000 * await run(1, 1) for _ in range(args.runs)])
            figures = {"p50_ms": round(statistics.median(times), 1), "max_ms": round(times[-1], 1)}
        else:
            seconds = await run(args.runs, args.batch)
            figures = {
                "runs_per_s": round(args.runs / seconds, 1),
                "steps_per_s": round(args.runs * args.steps / seconds, 1),
                "extra_calls": app.calls - args.runs * (args.steps + 1),
            }
    await asyncio.sleep(0.2)
    await runner.cleanup()
    return {"mode": args.mode, "runs": args.runs, "steps": args.steps, **figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["throughput", "latency", "intake", "backlog"])
    parser.add_argument("--server", default="http://127.0.0.1:8288")
    parser.add_argument("--event-key", default="load")
    parser.add_argument("--signing-key", default="abcd1234", help="hex, without a signkey- prefix")
    parser.add_argument("--runs", type=int, default=2000, help="runs, or events in intake mode")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--step-ms", type=int, default=0, help="how long each step takes")
    parser.add_argument("--config", type=json.loads, default={}, help="the function's flow control, as JSON")
    parser.add_argument("--batch", type=int, default=100, help="events in one request")
    parser.add_argument("--senders", type=int, default=16, help="requests in flight")
    parser.add_argument("--timeout", type=float, default=300)
    args = parser.parse_args()
    if urlsplit(args.server).hostname not in {"127.0.0.1", "localhost", "::1"}:
        parser.error("--server must be on loopback")
    print(json.dumps(uvloop.run(measure(args))))


if __name__ == "__main__":
    main()
