"""An app that misbehaves costs only that attempt."""

import threading
import uuid

import pytest

from tests.support.engine import SDK, function, registration
from tests.support.server import SIGNING_KEY
from tests.support.upstream import Upstream
from tests.support.waiting import wait_for


def register(server, site):
    name = f"bad-{uuid.uuid4().hex[:8]}"
    served = function(on=name, app=name, steps={"step": {"runtime": {"url": site.url}, "retries": {"attempts": 1}}})
    body = registration(served, app=name, url=f"{site.url}/{name}")
    server.http.post("/fn/register", json=body, headers={"Authorization": f"Bearer {SIGNING_KEY}"}).raise_for_status()
    return name


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, b"<html>Please log in</html>"), "did not come from an Inngest SDK: <html>Please log in"),
        ((206, [{"id": "a", "op": "Teleport"}], SDK), "asks for Teleport"),
        ((200, iter([b" " * 2**20] * 100), SDK), "larger than the limit of 8 MiB"),
        ((200, b'"cut', {**SDK, "content-length": "99"}), "broke before it had answered"),
    ],
)
def test_a_bad_answer_is_in_the_trace_and_the_next_attempt_goes_on(server, answer, cause):
    answers = iter([answer, (200, "fine", SDK)])
    # Syncs and probes come too, at the app's own URL.
    with Upstream(lambda request: next(answers) if b'"ctx"' in request.body else (404, b"")) as site:
        run = server.run_of(server.send(register(server, site)), "completed")
    assert cause in run["steps"][0]["attempts"][0]["error_message"]


def test_an_app_that_hangs_holds_up_no_other_and_its_run_can_be_cancelled(server, app):
    app.function()(lambda ctx: "fine")
    released = threading.Event()
    with Upstream(lambda _: released.wait(60) and (200, "late", SDK)) as site:
        hanging = server.run_of(server.send(register(server, site)), "running")
        wait_for(lambda: site.requests)
        assert app.play("completed")["output"] == "fine"
        assert server.http.post(f"/api/runs/{hanging['run_id']}/cancel").json()["status"] == "cancelled"
        released.set()
