"""A user of the server, with an app whose answers each trial writes."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

import httpx

from tests.support.server import Server
from tests.support.upstream import Upstream
from tests.support.waiting import wait_for

SDK = {"x-inngest-sdk": "inngest-py:v0.5.19"}

Script = Callable[[int], tuple[int, Any]]  # from how many steps are saved, to the app's status and answer


class Refused(Exception):
    """With the words that the user is given."""


@cache
def order(size: int) -> str:
    """A JSON object of exactly `size` bytes. Small fields cost far more to read and index than one long string."""
    line = '{{"sku":"A-{:06}","quantity":2,"price":19.99,"tags":["new","sale"]}}'.format
    count = max(0, size - 30) // (len(line(0)) + 1)
    start = f'{{"lines":[{",".join(line(number % 1_000) for number in range(count))}],"note":"'
    return start + "x" * (size - len(start) - 2) + '"}'


class User:
    def __init__(self, server: Server, app: Upstream) -> None:
        self.server, self.app = server, app
        self.script: Script = lambda _: (200, None)
        self.download = b""

    def call(self, path: str, body: Any = None, **options: Any) -> Any:
        """A POST if there is a body."""
        content = body if isinstance(body, str | bytes | None) else json.dumps(body)
        options["headers"] = {"content-type": "application/json", **options.get("headers", {})}
        return self.accepted(
            self.server.http.request("POST" if body else "GET", path, content=content, **options)
        ).json()

    def accepted(self, response: httpx.Response) -> httpx.Response:
        if response.is_client_error:
            raise Refused(response.text)
        assert not response.is_server_error, response.text
        return response

    def register(self, **config: Any) -> None:
        step = {"runtime": {"url": f"{self.app.url}/call"}, "retries": {"attempts": 0}}
        function = {"id": "shop-work", "triggers": [{"event": "go"}], "steps": {"step": step}, **config}
        self.call(
            "/fn/register", {"appName": "shop", "url": self.app.url, "sdk": "py:v0.5.19", "functions": [function]}
        )

    def start(self, script: Script, data: Any = None, **config: Any) -> str:
        self.script = script
        self.register(**config)
        event = self.server.routed(self.call("/e/test", {"name": "go", "data": data})["ids"][0])
        if not event["runs"]:
            raise Refused(json.dumps(event["outcomes"]))
        return event["runs"][0]["run_id"]

    def run(self, script: Script, **options: Any) -> dict[str, Any]:
        """The run, once it has completed."""
        run_id = self.start(script, **options)
        wait_for(lambda: not self.call("/api/runs?status=queued&status=running&source=engine&limit=1")["items"], 60)
        run = self.call(f"/api/runs/{run_id}")
        if run["status"] == "failed":
            raise Refused(json.dumps(run["error"]))
        return run

    def newest_event(self) -> Any:
        return [event["event_id"] for event in self.call("/api/events?name=sized&limit=1")["items"]]

    def answer(self, request: Any) -> tuple[int, Any, dict[str, str]]:
        self.app.requests.clear()
        if request.path == "/download":
            return 200, self.download, {}
        if request.method != "POST":
            return 200, {}, SDK
        context = json.loads(request.body)["ctx"]
        if context["use_api"]:  # as an SDK does
            self.server.http.get(f"/v0/runs/{context['run_id']}/actions").raise_for_status()
        return *self.script(context["stack"]["current"]), SDK
