"""An app written with the official TypeScript SDK, in a Node process. `tests/typescript/app.cjs` is its other half."""

import json
import subprocess
import threading
import uuid
from pathlib import Path

import httpx

from tests.support.server import SIGNING_KEY, environment_without_settings
from tests.support.waiting import wait_for

FOLDER = Path(__file__).parents[1] / "typescript"


class TypeScriptApp:
    def __init__(self, server, major):
        self.server, self.major = server, major
        self.id = f"ts{major}-{uuid.uuid4().hex[:8]}"
        self.seen, self.calls, self.statuses = [], [], []
        self.url = self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._process:
            self._process.stdin.close()
            self._process.wait(10)

    def event(self, suffix="go"):
        return f"{self.id}/{suffix}"

    def serve(self, source, client="{}", **serve_options):
        """`source` declares functions with `fn(config, handler)`; `client` is the client's options, in JavaScript."""
        settings = {"id": self.id, "major": self.major, "server": self.server.url, "source": source}
        self._process = subprocess.Popen(
            ["node", FOLDER / "app.cjs", json.dumps({**settings, "client": client, "serve": serve_options})],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment_without_settings() | {"INNGEST_SIGNING_KEY": SIGNING_KEY},
        )
        threading.Thread(target=self._listen, daemon=True).start()
        wait_for(lambda: self.url or self._process.poll() is not None)
        assert self.url, "The app did not start. `make test` installs the SDKs."

    def sync(self, source, **options):
        self.serve(source, **options)
        response = httpx.put(self.url, trust_env=False, timeout=30)
        assert response.status_code == 200, response.text

    def send(self, data=None, to="go", **fields):
        return self.server.send(self.event(to), data, **fields)

    def play(self, status, data=None):
        """Send the event, and return its run once that has this status."""
        return self.server.run_of(self.send(data), status)

    def _listen(self):
        with self._process.stdout as lines:
            for line in lines:
                match json.loads(line) if line.startswith(b"{") else None:
                    case {"url": url}:
                        self.url = url
                    case {"call": path}:
                        self.calls.append(path)
                    case {"status": status}:
                        self.statuses.append(status)
                    case {"seen": value}:
                        self.seen.append(value)
