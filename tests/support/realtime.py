"""A realtime client with no SDK, and a web role to point it at."""

import json
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
from django.conf import settings
from psycopg.conninfo import make_conninfo
from websockets.sync.client import connect

from tests.support.server import SIGNING_KEY, environment_without_settings


class Realtime:
    def __init__(self, server, signing_key=SIGNING_KEY):
        self._server = server
        self._headers = {"Authorization": f"Bearer {signing_key}"}

    def post(self, path, headers=None, **request):
        return self._server.http.post(f"/v1/realtime/{path}", headers=self._headers | (headers or {}), **request)

    def try_publish(self, content, channel="room", topic="chat", stream=False):
        headers = {"Content-Type": "text/stream" if stream else "application/json"}
        return self.post("publish", headers, params={"channel": channel, "topic": topic}, content=content)

    def publish(self, content, *where, **options):
        response = self.try_publish(content, *where, **options)
        assert response.status_code == 200, response.text

    def token(self, channel="room", *topics):
        response = self.post("token", json=[{"channel": channel, "name": name} for name in topics or ["chat"]])
        assert response.status_code == 201, response.text
        return response.json()["jwt"]

    def connect(self, token=None, path="/v1/realtime/connect", **options):
        url = httpx.URL(self._server.url, scheme="ws", path=path, params={"token": token or self.token()})
        return connect(str(url), proxy=None, max_size=None, **options)


def frame(subscriber):
    return json.loads(subscriber.recv(30))


def stream(subscriber):
    """The chunks of the next stream, whose frames must all agree on its id."""
    start, chunks = frame(subscriber), []
    assert start["kind"] == "datastream-start"
    while (found := frame(subscriber))["kind"] == "chunk":
        assert (found["stream_id"], found["channel"], found["topic"]) == (
            start["data"],
            start["channel"],
            start["topic"],
        )
        chunks.append(found["data"])
    assert (found["kind"], found["data"]) == ("datastream-end", start["data"])
    return chunks


_WEB_ROLE = """
import os, socket, sys
from console.supervision.pulses import Pulses
from console.supervision.roles import Role, run_role
os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
run_role(Role("web", socket.socket(fileno=int(sys.argv[1]))), Pulses(["web"]), [])
"""


@contextmanager
def web_process(database_url, secret_key, mode="production"):
    """One more web role, as the supervisor starts it."""
    options = {"STEPWELL_DATABASE_URL": database_url, "STEPWELL_SECRET_KEY": secret_key, "STEPWELL_MODE": mode}
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryFile("a+") as log:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with (
            subprocess.Popen(
                [sys.executable, "-c", _WEB_ROLE, str(listener.fileno())],
                pass_fds=[listener.fileno()],
                stderr=log,
                env=environment_without_settings() | options,
            ) as process,
            httpx.Client(base_url=url, timeout=30, trust_env=False) as http,
        ):
            listener.close()
            try:
                yield SimpleNamespace(url=url, http=http)
            finally:
                process.terminate()
        log.seek(0)
        assert "Traceback" not in (output := log.read()), output


def own_database_url():
    """The database that the test itself uses."""
    database = settings.DATABASES["default"]
    options = {name: value for name, value in database["OPTIONS"].items() if name not in ("pool", "prepare_threshold")}
    return make_conninfo(dbname=database["NAME"], **options)
