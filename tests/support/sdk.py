"""An app written with the official Python SDK, served from a thread of the test."""

import logging
import socket
import threading
import uuid

import fastapi
import httpx
import inngest
import inngest.fast_api
import uvicorn

from tests.support.server import SIGNING_KEY
from tests.support.waiting import wait_for


class SdkApp:
    def __init__(self, server, signing_key=SIGNING_KEY, port=0, name="app"):
        self.server, self._port = server, port
        self.id = f"{name}-{uuid.uuid4().hex[:8]}"
        self.seen = []
        self._functions, self._web = [], None
        logger = logging.getLogger("sdk")
        logger.disabled = True
        self.client = inngest.Inngest(
            app_id=self.id,
            api_base_url=server.url,
            event_api_base_url=server.url,
            event_key="test",
            signing_key=signing_key,
            is_production=signing_key is not None,
            logger=logger,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def event(self, suffix="go"):
        return f"{self.id}/{suffix}"

    def function(self, on="go", **config):
        def declare(handler):
            config.setdefault("trigger", inngest.TriggerEvent(event=self.event(on)))
            self._functions.append(self.client.create_function(**{"fn_id": handler.__name__, **config})(handler))
            return self._functions[-1]

        return declare

    def note(self, ctx, value, step="note"):
        """A side effect inside a step: seeing it twice means that the step ran twice."""
        return ctx.step.run(step, lambda: self.seen.append(value) or value)

    def serve(self, **options):
        application = fastapi.FastAPI()
        inngest.fast_api.serve(application, self.client, self._functions, **options)
        listener = socket.create_server(("127.0.0.1", self._port))
        self._port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}/api/inngest"
        self._web = uvicorn.Server(uvicorn.Config(application, log_config=None, timeout_graceful_shutdown=1))
        self._thread = threading.Thread(target=self._web.run, args=([listener],), daemon=True)
        self._thread.start()
        wait_for(lambda: self._web.started)

    def stop(self):
        if self._web:
            self._web.should_exit = True
            self._thread.join()
            self._web = None

    def sync(self, **options):
        self.serve(**options)
        return httpx.put(self.url, trust_env=False).json()

    def send(self, data=None, to="go", **fields):
        if not self._web:
            assert self.sync()["ok"]
        return self.server.send(self.event(to), data, **fields)

    def play(self, status, data=None):
        """Send the event, and return its run once that has this status."""
        return self.server.run_of(self.send(data), status)
