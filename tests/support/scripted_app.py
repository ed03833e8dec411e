"""An app that answers a sync with whatever the test has set."""

import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer


class ScriptedApp(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/inngest"
        self.answer, self.puts = (b"", {}), []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer_in_band(self, signing_key, age=0, **fields):
        body = json.dumps({"url": self.url, "app_id": "shop", **fields}).encode()
        headers, signed_at = {"x-inngest-sync-kind": "in_band"}, int(time.time()) - age
        if signing_key:
            digest = hmac.new(signing_key.encode(), body + b"%d" % signed_at, "sha256").hexdigest()
            headers["x-inngest-signature"] = f"t={signed_at}&s={digest}"
        self.answer = body, headers


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.rfile.read(int(self.headers["content-length"]))
        body, headers = self.server.answer
        self.server.puts.append(self.headers)
        self.send_response_only(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
