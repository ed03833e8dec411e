"""Each situation, staged with the Python SDK against a running server."""

import json
import re
import threading
from datetime import timedelta

import inngest

from tests.support.server import stepwell
from tests.support.waiting import wait_for


def diagnosed(server, event_id, kind):
    """The event's run, with its diagnosis of this kind once it has one."""
    run_id = server.routed(event_id)["runs"][0]["run_id"]

    def find():
        return next((one for one in server.get(f"runs/{run_id}")["diagnoses"] if one["kind"] == kind), None)

    return run_id, wait_for(find)


def test_a_run_behind_a_concurrency_key_and_then_an_app_that_is_gone(app, server):
    released = threading.Event()

    @app.function(concurrency=[inngest.Concurrency(limit=1, key="event.data.user")], retries=20)
    def export(ctx):
        return ctx.step.run("work", lambda: released.wait(30))

    holder = app.play("running", {"user": "ada", "n": 1})
    blocked = app.send({"user": "ada", "n": 2})
    _, found = diagnosed(server, blocked, "concurrency")
    assert (
        found["sentence"]
        == 'It is next in line for a slot: the concurrency limit of 1 for event.data.user = "ada" is full.'
    )
    assert found["evidence"][0]["href"] == f"/env/dev/runs/{holder['run_id']}/"
    released.set()
    healthy = server.run_of(blocked, "completed")
    assert (holder["diagnoses"], healthy["why"], healthy["diagnoses"]) == ([], None, [])

    app.stop()
    run_id, found = diagnosed(server, server.send(app.event(), {"user": "bob"}), "app_unreachable")
    server.http.post(f"/api/runs/{run_id}/cancel")
    assert re.match(rf"The app {app.id} cannot be reached \(.*: Connection refused\), and attempt", found["sentence"])


def test_waits_that_missed_their_events(app, server):
    paid = app.event("order.paid")

    @app.function()
    def checkout(ctx):
        if ctx.event.data["order"] == 1:
            ctx.step.send_event("charge", inngest.Event(name=paid, data={"order": 1, "sum": 2**63 + 1}))
            app.note(ctx, "receipt")  # a wait listens from the end of the step before it
        same_order = "async.data.order == event.data.order"
        return ctx.step.wait_for_event("payment", event=paid, if_exp=same_order, timeout=timedelta(hours=1)).data

    quiet = app.send({"order": 2})
    assert (
        f"waits for the event {paid}, but none has come; it times out at"
        in diagnosed(server, quiet, "no_event")[1]["sentence"]
    )
    app.send({"order": 2}, "order_paid")
    assert (
        f"a similar name, {app.event('order_paid')}, is being sent"
        in diagnosed(server, quiet, "similar_name")[1]["sentence"]
    )
    app.send({"order": "2"}, "order.paid")
    quiet_id, found = diagnosed(server, quiet, "field_differed")
    assert 'data.order was the string "2" where the wait needs the number 2' in found["sentence"]
    server.http.post(f"/api/runs/{quiet_id}/cancel")

    run_id, found = diagnosed(server, app.send({"order": 1}), "early_event")
    assert re.fullmatch(rf"A matching event {paid} came too early, [\d.]+m?s before the wait began.", found["sentence"])
    (fix,) = found["fixes"]
    shown = stepwell("runs", "show", run_id, "--data-dir", server.data_dir).stdout
    assert found["sentence"] in shown
    assert f"Deliver the early event: POST {fix['post']} {json.dumps(fix['body'])}" in shown
    server.http.post(fix["post"], json=fix["body"]).raise_for_status()
    assert server.run(run_id, "completed")["output"] == {"order": 1, "sum": 2**63 + 1}


def test_runs_that_ran_twice(app, server):
    @app.function(trigger=[inngest.TriggerEvent(event=app.event(name)) for name in ("go", "also")])
    def charge(ctx):
        return "charged"

    once = app.play("completed", {"order": 1})
    assert once["diagnoses"] == []
    (again,) = app.client.send_sync(inngest.Event(name=app.event(), data={"order": 2}))
    app.client.send_sync(inngest.Event(name=app.event(), data={"order": 2}))
    assert "with no event id; give the event an id" in diagnosed(server, again, "sent_twice")[1]["sentence"]
    app.send({"order": 3})
    assert (
        "each triggers this function"
        in diagnosed(server, app.send({"order": 3}, "also"), "two_triggers")[1]["sentence"]
    )
    replay = server.http.post(f"/api/runs/{once['run_id']}/replay").json()
    assert replay["why"].startswith("It is a replay: JSON API replayed an earlier run at")
