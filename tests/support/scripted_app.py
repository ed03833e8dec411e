"""An app that answers a sync with whatever the test has set."""

import hmac
import json
import time

from tests.support.upstream import Upstream


class ScriptedApp(Upstream):
    def __init__(self):
        super().__init__(lambda _: (200, *self.answer))
        self.url += "/api/inngest"
        self.answer = b"", {}

    @property
    def puts(self):
        return [request.headers for request in self.requests if request.method == "PUT"]

    def answer_in_band(self, signing_key, age=0, unsigned_ending=b"", **fields):
        body = json.dumps({"url": self.url, "app_id": "shop", **fields}).encode()
        headers, signed_at = {"x-inngest-sync-kind": "in_band"}, int(time.time()) - age
        if signing_key:
            digest = hmac.new(signing_key.encode(), body + b"%d" % signed_at, "sha256").hexdigest()
            headers["x-inngest-signature"] = f"t={signed_at}&s={digest}"
        self.answer = body + unsigned_ending, headers
