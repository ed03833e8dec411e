"""The processes that the suite starts. Each ends with the suite, even if that is killed."""

import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil

from console.postgres.lifetime import tethered
from tests.chaos.orders import EVENT_KEY
from tests.support.server import SIGNING_KEY, STEPWELL, environment_without_settings
from tests.support.waiting import wait_for

SECRET_KEY = "the-same-for-every-process"
PATIENCE_SECONDS = 120  # for whatever should take a moment

_ROOT = Path(__file__).parents[2]
_http = httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False)


@contextmanager
def _running(command, log, **options):
    variables = environment_without_settings() | {"STEPWELL_SECRET_KEY": SECRET_KEY, "NO_PROXY": "*"}
    as_this_user = SimpleNamespace(process_options={"env": variables, "cwd": _ROOT, **options})
    with log.open("ab") as output, tethered(list(map(str, command)), as_this_user, output, log.parent) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(PATIENCE_SECONDS)


class Stepwell:
    """One `stepwell start`."""

    def __init__(self, stack, log, *options):
        self._log = log
        keys = ("--event-key", EVENT_KEY, "--signing-key", SIGNING_KEY)
        command = [STEPWELL, "start", "--port", 0, "--retry-interval", 1, "--stop-timeout", 1, *keys, *options]
        self.process = stack.enter_context(_running(command, log))

    def wait_until_ready(self):
        """Returns its address, if it has the web role."""
        wait_for(lambda: "Ctrl-C" in self._log.read_text() or self.process.poll() is not None, PATIENCE_SECONDS)
        assert self.process.poll() is None, self._log.read_text()
        return (found := re.search(r"ready at (\S+)", self._log.read_text())) and found[1]

    def role(self, name):
        """Its process, once it has one."""

        def find():
            for child in psutil.Process(self.process.pid).children():
                with suppress(psutil.NoSuchProcess):
                    if child.name() == f"stepwell {name}" and child.status() != psutil.STATUS_ZOMBIE:
                        return child
            return None

        return wait_for(find, PATIENCE_SECONDS)


class App:
    def __init__(self, stack, directory, stepwell_url):
        self.journal, self._log, self._stepwell_url = directory / "journal", directory / "app.log", stepwell_url
        # Bound but not listening: it keeps the port, at which connections are refused while the app is down.
        placeholder = stack.enter_context(socket.socket())
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        placeholder.bind(("127.0.0.1", 0))
        self.port = placeholder.getsockname()[1]
        self._url = f"http://127.0.0.1:{self.port}"
        self._life = stack.enter_context(ExitStack())
        self._start()
        assert _http.put(f"{self._url}/api/inngest").json()["ok"]

    def hang(self, seconds):
        _http.post(f"{self._url}/hang", params={"seconds": seconds}).raise_for_status()

    def drop_connections(self):
        with suppress(httpx.TransportError):  # this request's goes with the rest
            _http.post(f"{self._url}/drop")

    def restart(self, seconds_down):
        self._process.send_signal(signal.SIGKILL)
        self._life.close()
        time.sleep(seconds_down)
        self._start()
        self.hang(0)  # it answers once it has started

    def _start(self):
        # It listens from here on, so a slow machine does not turn a restart into more refusals than a run may retry.
        with socket.create_server(("127.0.0.1", self.port), reuse_port=True, backlog=4096) as listener:
            command = [sys.executable, "-m", "tests.chaos.app", listener.fileno(), self.journal, self._stepwell_url]
            self._process = self._life.enter_context(_running(command, self._log, pass_fds=[listener.fileno()]))
