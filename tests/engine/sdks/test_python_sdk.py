"""The official Python SDK, with signatures on, against a running `stepwell dev`."""

import json
import time
from datetime import datetime, timedelta

import inngest
import pytest

from tests.support.sdk import SdkApp
from tests.support.server import SIGNING_KEY
from tests.support.waiting import wait_for


def seconds(count):
    return timedelta(seconds=count)


def history(run):
    return [(step["step_name"], [attempt["status"] for attempt in step["attempts"]]) for step in run["steps"]]


def test_steps_run_once_in_order(app):
    @app.function()
    def work(ctx):
        return [app.note(ctx, number) for number in range(4)]

    run = app.play("completed")
    assert app.seen == run["output"] == [step["output"] for step in run["steps"]] == [0, 1, 2, 3]


def test_the_sdk_sends_events_itself(app, server):
    @app.function(on="part")
    def part(ctx):
        app.note(ctx, ctx.event.data["n"])

    @app.function()
    def work(ctx):
        return ctx.step.send_event("split", [inngest.Event(name=app.event("part"), data={"n": n}) for n in range(5)])

    for event_id in app.play("completed")["output"]:
        server.run_of(event_id, "completed")
    assert sorted(app.seen) == [0, 1, 2, 3, 4]


def test_a_payload_arrives_whole_from_event_to_step_to_replay(app, server):
    data = {
        "z": 1234567890123456789,
        "é": "Zoë <&> 日本語 🎉 \0",
        "a": [1.0, 1e-07, None, {"\U0001f600": 1, "\uffff": 2}],
    }

    @app.function()
    def work(ctx):
        return app.note(ctx, app.note(ctx, ctx.event.data, "first"), "second")

    run = app.play("completed", data)
    replay = server.run(server.http.post(f"/api/runs/{run['run_id']}/replay").json()["run_id"], "completed")
    assert [json.dumps(value) for value in (*app.seen, run["output"], replay["output"])] == [json.dumps(data)] * 6


def test_half_an_emoji_is_kept_though_this_sdk_cannot_read_it(app, server):
    @app.function()
    def work(ctx):
        return ctx.event.data["cut"]

    app.sync()
    body = b'{"name": "%s", "data": {"cut": "ok \\ud83d"}}' % app.event().encode()
    event_id = server.http.post("/e/test", content=body).json()["ids"][0]
    assert server.run_of(event_id, "completed")["output"] == "ok \ufffd"
    assert '{"cut": "ok \\ud83d"}' in server.http.get(f"/api/events/{event_id}").text


def test_only_the_failed_step_is_retried(app):
    @app.function(retries=3)
    def work(ctx):
        def flaky():
            app.seen.append(ctx.attempt)
            if ctx.attempt < 2:
                raise ConnectionError("refused")

        app.note(ctx, "before", "before")
        ctx.step.run("flaky", flaky)
        app.note(ctx, ctx.attempt, "after")

    run = app.play("completed")
    assert app.seen == ["before", 0, 1, 2, 0]
    assert history(run)[1] == ("flaky", ["failed", "failed", "completed"])


def test_a_step_out_of_retries_fails_the_run_and_calls_on_failure(app):
    def clean_up(ctx):
        app.note(ctx, [ctx.event.data["error"]["message"], ctx.event.data["event"]["data"]])

    @app.function(retries=1, on_failure=clean_up)
    def work(ctx):
        def charge():
            raise ValueError("card declined")

        ctx.step.run("charge", charge)

    run = app.play("failed", {"order": 7})
    assert (run["failed_step"], run["error_type"], run["error_message"]) == ("charge", "ValueError", "card declined")
    assert history(run) == [("charge", ["failed", "failed"])]
    assert 'raise ValueError("card declined")' in run["steps"][0]["error"]["stack"]
    assert wait_for(lambda: app.seen) == [["card declined", {"order": 7}]]


def test_a_step_error_can_be_caught(app):
    @app.function(retries=0)
    def work(ctx):
        try:
            ctx.step.run("primary", lambda: 1 / 0)
        except inngest.StepError as error:
            return error.name

    assert app.play("completed")["output"] == "ZeroDivisionError"


def test_a_function_with_no_steps_gets_a_row_with_its_attempts(app):
    @app.function(retries=2)
    def work(ctx):
        if ctx.attempt == 0:
            raise KeyError("user")
        return "ok"

    run = app.play("completed")
    assert history(run) == [("Function code", ["failed", "completed"])]
    assert "KeyError" in run["steps"][0]["attempts"][0]["error"]["stack"]


def test_an_error_outside_any_step_gets_its_own_row(app):
    @app.function(retries=3)
    def work(ctx):
        app.note(ctx, "first")
        raise inngest.NonRetriableError("no such user")

    run = app.play("failed")
    assert history(run) == [("note", ["completed"]), ("Function code", ["failed"])]
    assert (run["failed_step"], run["error_message"]) == (None, "no such user")


def test_retry_after_replaces_the_back_off(app):
    @app.function(retries=1)
    def work(ctx):
        app.seen.append(time.monotonic())
        if ctx.attempt == 0:
            raise inngest.RetryAfterError("slow down", seconds(2))

    app.play("completed")
    assert app.seen[1] - app.seen[0] > 1.5


def test_a_sleep_lasts_and_is_not_reported_as_completed(app, server):
    @app.function()
    def work(ctx):
        before = app.note(ctx, time.time(), "before")
        ctx.step.sleep("nap", seconds(2))
        return app.note(ctx, time.time(), "after") - before

    event_id = app.send()
    assert "nap sleeps until" in server.run_of(event_id, "sleeping")["why"]
    rest = server.http.get(f"/v1/events/{event_id}/runs", headers={"Authorization": f"Bearer {SIGNING_KEY}"})
    assert [run["status"] for run in rest.json()["data"]] == ["Running"]
    run = server.run_of(event_id, "completed")
    assert run["output"] >= 1.99
    assert run["steps"][1]["duration_ms"] is None
    assert run["duration_ms"] - run["active_ms"] > 1900


def test_a_wait_takes_only_the_matching_event(app, server):
    @app.function()
    def work(ctx):
        same_order = "event.data.order == async.data.order"
        return ctx.step.wait_for_event("paid", event=app.event("paid"), if_exp=same_order, timeout=seconds(60)).data

    run = app.play("waiting", {"order": 1})
    app.send({"order": 2}, to="paid")
    app.send({"order": 1, "by": "card"}, to="paid")
    assert server.run(run["run_id"], "completed")["output"] == {"order": 1, "by": "card"}


def test_a_wait_times_out_with_none(app):
    @app.function()
    def work(ctx):
        return [ctx.step.wait_for_event("never", event=app.event("never"), timeout=seconds(1))]

    assert app.play("completed")["output"] == [None]


def test_parallel_steps_each_run_once(app):
    @app.function()
    def work(ctx):
        def branch(number):
            return lambda: app.note(ctx, app.note(ctx, number, f"first-{number}") + 10, f"second-{number}")

        return app.note(ctx, sum(ctx.group.parallel(tuple(branch(number) for number in range(6)))), "join")

    assert app.play("completed")["output"] == 75
    assert sorted(app.seen) == [*range(6), *range(10, 16), 75]


def test_an_event_cancels_only_the_run_that_it_matches(app, server):
    rule = inngest.Cancel(event=app.event("void"), if_exp="event.data.n == async.data.n")

    @app.function(cancel=[rule])
    def work(ctx):
        ctx.step.wait_for_event("go-on", event=app.event("go-on"), timeout=seconds(60))
        app.note(ctx, ctx.event.data["n"])

    voided, kept = (app.play("waiting", {"n": n})["run_id"] for n in range(2))
    void_id = app.send({"n": 0}, to="void")
    app.send(to="go-on")
    assert server.run(voided, "cancelled")["cancel_event_id"] == void_id
    assert f"/runs/{voided}/" in server.http.get(f"/env/dev/events/{void_id}/").text
    server.run(kept, "completed")
    assert app.seen == [1]


def test_a_future_timestamp_delays_the_start(app, server):
    @app.function()
    def work(ctx):
        return None

    app.sync()
    due = time.time() + 1.5
    run = server.run_of(app.send(ts=int(due * 1000)), "completed")
    assert datetime.fromisoformat(run["started_at"]).timestamp() > due - 0.01


def test_streamed_replies_are_unwrapped(app):
    @app.function()
    async def work(ctx):
        return await app.note(ctx, "é")

    app.sync(streaming=inngest.Streaming.FORCE)
    assert app.play("completed")["output"] == "é"


def test_nan_fails_the_run_without_running_the_step_again(app):
    @app.function(retries=3)
    def work(ctx):
        app.note(ctx, float("nan"))

    assert "NaN" in app.play("failed")["error_message"]
    assert len(app.seen) == 1


def test_an_unreachable_app_costs_attempts_that_name_the_cause(app, server):
    @app.function(retries=1)
    def work(ctx):
        return None

    app.sync()
    app.stop()
    run = server.run_of(server.send(app.event()), "failed")
    assert history(run) == [("Function code", ["failed", "failed"])]
    assert run["error_message"] == f"Cannot connect to the app at {app.url}: Connection refused."


def test_an_app_with_the_wrong_signing_key_cannot_register(server):
    with SdkApp(server, signing_key="00ff") as app:

        @app.function()
        def work(ctx):
            return None

        assert "signing key is missing or wrong" in app.sync()["error"]
        assert server.get("functions", app=app.id)["items"] == []


def test_the_sdk_raises_on_a_wrong_event_key(server):
    client = inngest.Inngest(app_id="x", event_api_base_url=server.url, event_key="wrong", is_production=False)
    with pytest.raises(Exception, match="event key is wrong"):
        client.send_sync(inngest.Event(name="go"))
