"""A small HTTP server on loopback, which plays a provider or a misbehaving app."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


class _Server(ThreadingHTTPServer):
    request_queue_size = 2_000  # with the default of 5, calls made at once would wait to connect again


class Upstream:
    def __init__(self, answer):
        """`answer(request)` gives the status, the body as bytes, chunks or a JSON value, and optionally headers."""
        self.requests = requests = []

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                request = SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
                requests.append(request)
                status, content, *headers = answer(request)
                if not isinstance(content, bytes) and not hasattr(content, "__next__"):
                    content = json.dumps(content).encode()
                with suppress(OSError):
                    self.send_response(status)
                    for name, value in dict(*headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    for chunk in [content] if isinstance(content, bytes) else content:
                        self.wfile.write(chunk)

            do_GET = do_POST = do_PUT = handle_any

            def log_message(self, *_):
                pass

        self._server = _Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
