"""Invocations, gateways, cron and flow control, with the real Python SDK."""

import json
import threading
from datetime import timedelta

import inngest
import psycopg
import pytest
from inngest.experimental.ai import gemini, openai

from console.postgres import database_url
from tests.support.upstream import Upstream
from tests.support.waiting import wait_for

SECOND, HOUR = timedelta(seconds=1), timedelta(hours=1)


def send_all(app, server, *payloads, to="go"):
    return server.http.post("/e/test", json=[{"name": app.event(to), "data": data} for data in payloads]).json()["ids"]


def test_invoke_keeps_every_digit_and_reports_a_child_that_is_cancelled(app, server):
    @app.function(on="unused")
    def child(ctx):
        if not ctx.event.data["id"]:
            ctx.step.sleep("nap", HOUR)
        return ctx.event.data["id"] + 1

    @app.function()
    def parent(ctx):
        app.note(ctx, ctx.step.invoke("first", function=child, data={"id": 2**63 - 2}))
        try:
            ctx.step.invoke_by_id("second", function_id="child", data={"id": 0})
        except inngest.StepError as error:
            return error.name

    event_id = app.send()
    (asleep,) = wait_for(lambda: server.get("runs", app=app.id, status="sleeping")["items"])
    server.http.post(f"/api/runs/{asleep['run_id']}/cancel")
    run = server.run_of(event_id, "completed")
    assert (app.seen, run["output"]) == ([2**63 - 1], "InngestInvokeCancelledError")
    assert (run["steps"][-1]["child_run_id"], asleep["parent_id"]) == (asleep["run_id"], run["run_id"])


def test_a_race_goes_on_without_its_loser(app):
    @app.function()
    def work(ctx):
        branches = (lambda: ctx.step.sleep("slow", HOUR), lambda: app.note(ctx, app.note(ctx, 1, "a") + 1, "b"))
        ctx.group.parallel(branches, parallel_mode=inngest.ParallelMode.RACE)

    app.send()
    wait_for(lambda: app.seen == [1, 2])


def test_a_batch_and_steps_too_large_for_a_call_are_fetched(app, server):
    @app.function(batch_events=inngest.Batch(max_size=2, timeout=HOUR))
    def work(ctx):
        step = ctx.step.run("id", lambda: 2**63 - 1)
        return [step, [len(event.data["text"]) for event in ctx.events]]

    app.sync()
    ids = send_all(app, server, {"text": "a" * 2_000_000}, {"text": "b" * 2_500_000})
    assert server.run_of(ids[1], "completed")["output"] == [2**63 - 1, [2_000_000, 2_500_000]]


@pytest.mark.parametrize("provider", [openai, gemini])
def test_the_ai_gateway_sends_the_key_and_never_shows_or_keeps_it(app, server, provider):
    asked, go_on = threading.Event(), threading.Event()

    def refuse(request):
        asked.set()
        go_on.wait(30)
        return 401, {"error": "The key sk-hush is wrong"}

    def stored():
        with psycopg.connect(database_url(server.data_dir)) as database:
            return str(database.execute("SELECT content FROM engine_job WHERE action = 'fetch'").fetchall())

    with Upstream(refuse) as site:

        @app.function(retries=1)
        def work(ctx):
            adapter = provider.Adapter(auth_key="sk-hush", base_url=site.url, model="small")
            ctx.step.ai.infer("ask", adapter=adapter, body={"prompt": "hi"})

        event_id = app.send()
        assert asked.wait(30)
        assert (len(stored()) > 100, "hush" in stored()) == (True, False)
        go_on.set()
        run = server.run_of(event_id, "failed")
    assert ["sk-hush" in f"{request.path}{request.headers}" for request in site.requests] == [True, True]
    assert (run["failed_step"], run["error_type"], "HTTP 401" in run["error_message"]) == (
        "ask",
        "AIGatewayError",
        True,
    )
    assert ("hush" in json.dumps(run) + server.output, stored()) == (False, "[]")


def test_a_cron_tick_starts_its_function(app, server):
    @app.function(trigger=inngest.TriggerCron(cron="TZ=Asia/Tokyo 0 9 1 1 *"))
    def work(ctx):
        return ctx.event.data["cron"]

    app.sync()
    with psycopg.connect(database_url(server.data_dir)) as database:
        soon = "now() + interval '0.3 s'"
        database.execute(f"UPDATE engine_schedule SET tick_at = {soon}, fire_at = {soon} WHERE cron LIKE '%Tokyo%'")
    (tick,) = wait_for(lambda: server.get("functions/work/ticks", app=app.id)["items"])
    assert tick["state"] == "fired"
    assert server.run_of(tick["event_id"], "completed")["output"] == "TZ=Asia/Tokyo 0 9 1 1 *"


def test_the_controls_on_starting_are_read_as_this_sdk_writes_them(app, server):
    controls = {
        "rate": {"rate_limit": inngest.RateLimit(limit=1, period=HOUR, key="event.data.user")},
        "once": {"idempotency": "event.data.user + '-x'"},
        "single": {"singleton": inngest.Singleton(key="event.data.user", mode="cancel")},
        "debounce": {"debounce": inngest.Debounce(period=HOUR, timeout=SECOND, key="event.data.user")},
        "late": {
            "throttle": inngest.Throttle(limit=1, burst=0, period=HOUR),
            "timeouts": inngest.Timeouts(start=SECOND),
        },
    }
    for name, config in controls.items():
        trigger = inngest.TriggerEvent(event=app.event())
        app.function(fn_id=name, trigger=trigger, **config)(lambda ctx: ctx.event.data["n"])
    app.sync()
    send_all(app, server, {"user": "a", "n": 1}, {"user": "a", "n": 2})

    def ended():
        runs = server.get("runs", app=app.id, status=["completed", "cancelled"])["items"]
        return len(runs) == 7 and [server.get(f"runs/{run['run_id']}") for run in runs]

    assert sorted((run["function_id"], run["output"] or 0) for run in wait_for(ended)) == [
        *[("debounce", 2), ("late", 0), ("late", 1), ("once", 1), ("rate", 1), ("single", 0), ("single", 2)]
    ]
