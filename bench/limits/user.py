"""A user of the server, with an app whose answers each trial writes."""

import json
import threading
import time
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

import httpx

from tests.support.server import Server
from tests.support.upstream import Upstream

SDK = {"x-inngest-sdk": "inngest-py:v0.5.19"}
MOST_SECONDS = 60

numbers = count(1)  # for names and ids that must not repeat

Script = Callable[[int], tuple[int, Any]]  # from how many steps are saved, to the app's status and answer


class Refused(Exception):
    """With the words that the user is given."""


@cache
def order(size: int) -> str:
    """A JSON object of exactly `size` bytes. Small fields cost far more to read and index than one long string."""
    line = '{{"sku":"A-{:06}","quantity":2,"price":19.99,"tags":["new","sale"]}}'.format
    lines = max(0, size - 30) // (len(line(0)) + 1)
    start = f'{{"lines":[{",".join(line(number % 1_000) for number in range(lines))}],"note":"'
    return start + "x" * (size - len(start) - 2) + '"}'


class User:
    def __init__(self, server: Server, app: Upstream) -> None:
        self.server, self.app = server, app
        self.script: Script = lambda _: (200, None)
        self.download = b""
        self._thread = threading.local()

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

    def page(self, path: str) -> str:
        return self.server.http.get(f"/env/dev/{path}").raise_for_status().text

    def submit(self, path: str, fields: dict[str, str] | None = None, **options: Any) -> str:
        """Sends a page's form, and gives the address to which that leads."""
        self.page(path)
        token = next(value for name, value in self.server.http.cookies.items() if name.endswith("csrf"))
        response = self.server.http.post(f"/env/dev/{path}", data=fields, headers={"x-csrftoken": token}, **options)
        return self.accepted(response).headers["location"]

    def function(self, retries: int = 0, **config: Any) -> dict[str, Any]:
        step = {"runtime": {"url": f"{self.app.url}/call"}, "retries": {"attempts": retries}}
        return {"id": "shop-work", "triggers": [{"event": "go"}], "steps": {"step": step}, **config}

    def sync(self, functions: list[dict[str, Any]], sdk: str = "py:v0.5.19") -> None:
        self.call("/fn/register", {"appName": "shop", "url": self.app.url, "sdk": sdk, "functions": functions})

    def register(self, sdk: str = "py:v0.5.19", **config: Any) -> None:
        self.sync([self.function(**config)], sdk)

    def start(self, script: Script, data: Any = None, **config: Any) -> str:
        self.script = script
        self.register(**config)
        event = self.server.routed(self.call("/e/test", {"name": "go", "data": data})["ids"][0])
        if not event["runs"]:
            raise Refused(json.dumps(event["outcomes"]))
        return event["runs"][0]["run_id"]

    def ended(self, run_id: str) -> dict[str, Any]:
        """The run, once it has ended or sleeps. Asking is counted in the server's cost, so it asks ever less often."""
        began = time.monotonic()
        while self.call("/api/runs?status=queued&status=running&status=retrying&source=engine&limit=1")["items"]:
            waited = time.monotonic() - began
            assert waited < MOST_SECONDS, "the run has not ended"
            time.sleep(0.05 + waited / 10)
        return self.call(f"/api/runs/{run_id}")

    def run(self, script: Script, **options: Any) -> dict[str, Any]:
        run = self.ended(self.start(script, **options))
        if run["status"] == "failed":
            raise Refused(json.dumps(run["error"]))
        return run

    def context(self) -> dict[str, Any]:
        """Of the call that a script is answering."""
        return self._thread.context

    def newest_event(self) -> Any:
        return [event["event_id"] for event in self.call("/api/events?name=sized&limit=1")["items"]]

    def answer(self, request: Any) -> tuple[int, Any, dict[str, str]]:
        self.app.requests.clear()
        if request.path == "/download":
            return 200, self.download, {}
        if request.method != "POST":
            return 200, {}, SDK
        context = self._thread.context = json.loads(request.body)["ctx"]
        if context["use_api"]:  # as an SDK does
            self.server.http.get(f"/v0/runs/{context['run_id']}/actions").raise_for_status()
        return *self.script(context["stack"]["current"]), SDK
