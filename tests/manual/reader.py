"""Someone who types what the manual says, in a folder of their own."""

import os
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress

from tests.manual.pages import ROOT, blocks, commands, runnable
from tests.support.directories import scratch_directory
from tests.support.server import STEPWELL, Server, environment_without_settings, free_port
from tests.support.waiting import wait_for

TUTORIAL = ROOT / "docs/getting-started.md"


class Reader:
    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.variables = environment_without_settings() | {
            "PATH": f"{STEPWELL.parent}{os.pathsep}{os.environ['PATH']}",
            "STEPWELL_DATA_DIR": str(server.data_dir),
            "CURL_HOME": str(folder),
        }
        (folder / ".curlrc").write_text('fail-with-body\nsilent\nnoproxy = "*"\n')

    def type(self, command, **variables):
        """What it printed. Only the port differs from what is written."""
        shell = ["bash", "-euc", command.replace("http://127.0.0.1:8288", self.server.url)]
        options = {"cwd": self.folder, "env": self.variables | variables, "stdin": subprocess.DEVNULL}
        done = subprocess.run(shell, capture_output=True, text=True, timeout=60, **options)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        return done.stdout

    def follow(self, page, **variables):
        return [self.type(command, **variables) for command in runnable(page)]

    def failed_run(self):
        """A new one, which no fix of the tutorial's mends."""
        event_id = self.server.send("cart/paid", {"order_id": "B-1", "total": 5, "currency": "XTS"})
        return self.server.run_of(event_id, "failed")["run_id"]

    def save_app(self, source):
        """Returns once the app is serving it."""
        starts = self._starts()
        (self.folder / "main.py").write_text(source)
        wait_for(lambda: self._starts() > starts)

    def _starts(self):
        return (self.folder / "app.log").read_text().count("Application startup complete")


@contextmanager
def tutorial(data_dir):
    """Stepwell and the app, started by the tutorial's own two commands."""
    port = str(free_port())
    start_server, start_app = (line.replace("8000", port) for line in commands(TUTORIAL) if "8000" in line)
    with scratch_directory() as folder, Server(*shlex.split(start_server)[1:], "--data-dir", data_dir) as server:
        reader = Reader(server, folder)
        (folder / "main.py").write_text(blocks(TUTORIAL, "python")[0])
        shell = ["bash", "-c", start_app.replace("INNGEST_DEV=1", f"INNGEST_DEV={server.url}") + " > app.log 2>&1"]
        with subprocess.Popen(shell, cwd=folder, env=reader.variables, start_new_session=True) as app:
            try:
                wait_for(lambda: server.get("functions")["items"])
                yield reader
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(app.pid, signal.SIGKILL)
        assert "Traceback" not in server.output
