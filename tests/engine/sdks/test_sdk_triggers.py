"""Triggers, cancellation and priority as each real SDK declares them."""

import threading
import time

import inngest
import psycopg

from console.postgres import database_url
from tests.support.waiting import wait_for


def check_triggers(app, server):
    """For a function on `order.*` with a total above 100, and on `refund`, that returns the event's name."""
    events = [
        app.send({"total": 5}, to="order.placed"),
        app.send({"total": 500}, to="order.paid.late", id="once"),
        app.send({"total": 500}, to="order.paid.late", id="once"),
        app.send(to="refund", ts=int(time.time() * 1000) + 3_600_000),
    ]
    outcomes = [server.routed(event)["outcomes"][0]["outcome"] for event in events]
    assert outcomes == ["filtered_out", "started", "duplicate", "started"]
    assert server.run_of(events[1], "completed")["output"] == app.event("order.paid.late")
    assert "asked it to start at" in server.run_of(events[3], "queued")["why"]


def queue_behind(app, server, *priorities):
    for event in [app.send({"n": n}) for n in priorities]:
        wait_for(lambda event=event: server.run_of(event, "queued")["why"])


def test_python_triggers(app, server):
    triggers = [
        inngest.TriggerEvent(event=app.event("order.*"), expression="event.data.total > 100"),
        inngest.TriggerEvent(event=app.event("refund")),
    ]
    app.function(fn_id="work", trigger=triggers)(lambda ctx: ctx.event.name)
    check_triggers(app, server)


def test_typescript_triggers(ts, server):
    ts.sync("""const triggers = [{event: event('order.*'), if: 'event.data.total > 100'}, {event: event('refund')}];
        fn({triggers}, ({event}) => event.name)""")
    check_triggers(ts, server)


def test_python_priority(app, server):
    released = threading.Event()

    @app.function(concurrency=[inngest.Concurrency(limit=1)], priority=inngest.Priority(run="event.data.n"))
    def work(ctx):
        app.seen.append(ctx.event.data["n"])
        released.wait(30)

    app.send({"n": 1})
    wait_for(lambda: app.seen)
    queue_behind(app, server, 0, 600)
    released.set()
    wait_for(lambda: len(app.seen) == 3)
    assert app.seen == [1, 600, 0]


def test_typescript_priority(ts, server):
    ts.sync("""let release;
        const released = new Promise((go) => (release = go));
        fn({concurrency: 1, priority: {run: 'event.data.n'}}, ({event}) => (see(event.data.n), released));
        fn({id: 'release', triggers: [{event: event('release')}]}, () => release())""")
    ts.send({"n": 1})
    wait_for(lambda: ts.seen)
    queue_behind(ts, server, 0, 600)
    ts.send(to="release")
    wait_for(lambda: len(ts.seen) == 3)
    assert ts.seen == [1, 600, 0]


def test_typescript_cancels_only_the_run_that_an_event_matches(ts, server):
    ts.sync("fn({cancelOn: [{event: event('stop'), match: 'data.n'}]}, ({step}) => step.sleep('nap', '1h'))")
    kept, stopped = (ts.play("sleeping", {"n": n})["run_id"] for n in range(2))
    stop = ts.send({"n": 1}, to="stop")
    assert server.run(stopped, "cancelled")["cancel_event_id"] == stop
    assert server.get(f"runs/{kept}")["status"] == "sleeping"


def test_typescript_cron(ts, server):
    ts.sync("fn({triggers: [{cron: 'TZ=America/Lima 0 9 1 1 *'}]}, ({event}) => event.name)")
    with psycopg.connect(database_url(server.data_dir)) as database:
        database.execute("UPDATE engine_schedule SET tick_at = now(), fire_at = now() WHERE cron LIKE '%Lima%'")
    (tick,) = wait_for(lambda: server.get("functions/work/ticks", app=ts.id)["items"])
    assert server.run_of(tick["event_id"], "completed")["output"] == "inngest/scheduled.timer"
