"""A supervisor's answers to a liveness or readiness probe, for the roles that serve nothing themselves."""

import json
import select
import socket
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from console.supervision.pulses import Pulses

LIVE_PATH, READY_PATH = "/health/live", "/health/ready"


def readiness(waiting_for: list[str], is_stopping: bool = False) -> tuple[int, dict[str, object]]:
    """The status and the body."""
    if is_stopping:
        return 503, {"ready": False, "stopping": True, "waiting_for": waiting_for}
    return 503 if waiting_for else 200, {"ready": not waiting_for, "waiting_for": waiting_for}


def answer_probes(listener: socket.socket, pulses: Pulses, seconds: float) -> None:
    """For this long, in the caller's own thread: a supervisor that forks can have no other."""

    class Probe(BaseHTTPRequestHandler):
        timeout = 1

        def do_GET(self) -> None:
            answers = {LIVE_PATH: (200, {"live": True}), READY_PATH: readiness(pulses.unready(), pulses.is_stopping)}
            status, body = answers.get(self.path, (404, {"error": f"Ask for {LIVE_PATH} or {READY_PATH}."}))
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            if status == 503:
                self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_: object) -> None:
            pass

    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and select.select([listener], [], [], left)[0]:
        with suppress(OSError):
            client, address = listener.accept()
            with client:
                Probe(client, address, None)  # type: ignore[arg-type]
