"""The `stepwell` command, run as a user runs it."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.waiting import wait_for

STEPWELL = Path(sys.executable).with_name("stepwell")
SIGNING_KEY = "abcd1234"


def environment_without_settings():
    ours = ("STEPWELL_", "INNGEST_", "DJANGO_SETTINGS_MODULE")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


def stepwell(*arguments, **options):
    command = [STEPWELL, *map(str, arguments)]
    options = {"text": True, "env": environment_without_settings(), **options}
    return subprocess.run(command, capture_output=True, timeout=60, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, *arguments, port=0, program=STEPWELL, cwd=None, **variables):
        self._command = [program, *map(str, arguments), "--port", str(port)]
        self._cwd = cwd
        self._variables = variables
        self.data_dir = arguments[arguments.index("--data-dir") + 1] if "--data-dir" in arguments else None

    def __enter__(self):
        self._printed, self._log = tempfile.NamedTemporaryFile("a"), tempfile.NamedTemporaryFile("a")
        self.process = subprocess.Popen(
            self._command,
            stdout=self._printed,
            stderr=self._log,
            env=environment_without_settings() | self._variables,
            cwd=self._cwd,
            start_new_session=True,
        )
        try:
            wait_for(lambda: "Ctrl-C" in self.output or self.process.poll() is not None, 60)
            assert self.process.poll() is None, self.output
        except BaseException:
            self.process.kill()
            print(self.output, file=sys.stderr)
            raise
        self.url = found[1] if (found := re.search(r"ready at (\S+)", self.output)) else ""  # with no web role
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)
        return self

    def __exit__(self, *_):
        self.http.close()
        self.interrupt()
        print(self.output, file=sys.stderr)
        self._printed.close()
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def output(self):
        return Path(self._printed.name).read_text() + self.log

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole process group."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(60)

    def processes(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def role(self, name):
        """Its process, or None while it is being restarted."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if child.name() in (f"stepwell {name}", name) and child.status() != psutil.STATUS_ZOMBIE:
                    return child
        return None

    def get(self, path, **parameters):
        return self.http.get(f"/api/{path}", params=parameters).raise_for_status().json()

    def send(self, name, data=None, **fields):
        return (
            self.http.post("/e/test", json={"name": name, "data": data, **fields}).raise_for_status().json()["ids"][0]
        )

    def routed(self, event_id):
        return wait_for(lambda: (event := self.get(f"events/{event_id}"))["routed"] and event)

    def run_of(self, event_id, status):
        """The event's first run, once it has this status."""
        return self.run(self.routed(event_id)["runs"][0]["run_id"], status)

    def run(self, run_id, status):
        def reached():
            run = self.get(f"runs/{run_id}")
            assert run["status"] == status or run["ended_at"] is None, run
            return run["status"] == status and run

        return wait_for(reached, 45)
