"""A missed cron, a backlog and a bad deploy, each staged on a running Stepwell with the Python SDK."""

import asyncio
import re
from datetime import UTC, datetime

import inngest
import psycopg
from yarl import URL

from console.postgres import database_url
from tests.support.sdk import SdkApp
from tests.support.waiting import wait_for

OWN = "(SELECT own.id FROM runs_function own JOIN runs_app app ON app.id = app_id WHERE app.name = %s AND key = %s)"


def change(app, key, statement):
    """Stands in for the passing of time."""
    with psycopg.connect(database_url(app.server.data_dir), autocommit=True) as database:
        return database.execute(statement.format(own=OWN), [app.id, key]).rowcount


def why(app, key):
    return app.server.get(f"functions/{key}/why", app=app.id)["diagnoses"]


def found(app, key, kind):
    return wait_for(lambda: [one for one in why(app, key) if one["kind"] == kind])[0]


def attention(app):
    return [one["kind"] for one in app.server.get("attention")["items"] if app.id in str(one)]


def test_missed_ticks_are_backfilled_through_the_api(server, app):
    @app.function(trigger=inngest.TriggerCron(cron="0 0 1 1 *"))
    def yearly(ctx):
        return app.note(ctx, ctx.event.data["scheduledAt"])

    assert app.sync()["ok"]
    assert (why(app, "yearly"), attention(app)) == ([], [])
    year = datetime.now(UTC).year
    down_since = f"'{year - 1}-01-01 00:00Z'"
    change(
        app,
        "yearly",
        f"UPDATE engine_schedule SET tick_at = {down_since}, fire_at = {down_since} WHERE function_id = {{own}}",
    )

    missed = found(app, "yearly", "cron_missed")
    assert missed["sentence"] == f"yearly missed its tick of 1 Jan {year - 1} 00:00 UTC while Stepwell was down."
    assert attention(app) == ["cron_missed"]
    (fix,) = missed["fixes"]
    answers = [server.http.post(fix["post"], json=fix["body"]).json() for _ in range(2)]
    assert answers == [{"backfilled": 1, "remaining": 0}, {"backfilled": 0, "remaining": 0}]
    wait_for(lambda: len(app.seen) == 2)
    assert sorted(app.seen) == [f"{year - 1}-01-01T00:00:00Z", f"{year}-01-01T00:00:00Z"]
    assert attention(app) == []


def test_a_step_that_slows_down_behind_a_limit_makes_a_backlog(server, app):
    @app.function(concurrency=[inngest.Concurrency(limit=1)])
    async def convert(ctx):
        await ctx.step.run("resize", asyncio.sleep, ctx.event.data["seconds"])

    def play(seconds, ago):
        for number in range(3):
            app.play("completed", {"seconds": seconds, "number": number})
        recent = "function_id = {own} AND started_at > now() - interval '50 s'"
        change(app, "convert", f"UPDATE runs_attempt SET started_at = {ago} WHERE {recent}")

    play(0, "now() - interval '1 hour'")
    assert (why(app, "convert"), attention(app)) == ([], [])
    play(0.7, "now() - interval '1 minute'")
    events = [{"name": app.event(), "data": {"seconds": 60, "number": number}} for number in range(101)]
    server.http.post("/e/test", json=events).raise_for_status()
    earlier_samples = """
        INSERT INTO runs_rollup (environment_id, measure, minutes, start, owner, name, total)
        SELECT environment_id, measure, 1, start - ago * interval '1 minute', owner, name, 100 - 30 * ago
        FROM runs_rollup, generate_series(1, 2) AS ago
        WHERE measure = 'backlog' AND minutes = 1 AND name = 'function' AND owner = {own} AND total = 100
        ON CONFLICT (environment_id, measure, minutes, start, owner, name) DO UPDATE SET total = excluded.total
    """
    try:
        wait_for(lambda: change(app, "convert", earlier_samples))
        assert re.fullmatch(
            r"convert has a backlog of about 100 because its concurrency limit of 1 is saturated and the step "
            r"resize has slowed from \S+ms to \S+s: steps arrive at 3\d a minute and finish at [\d.]+, so it grows by "
            r"30 a minute and will not drain\.",
            found(app, "convert", "backlog_growing")["sentence"],
        )
        assert attention(app) == ["backlog_growing"]
    finally:
        server.http.post("/api/bulk", json={"action": "cancel", "filter": {"app": app.id}}).raise_for_status()


def test_a_deploy_with_another_signing_key_stops_every_function(server, app):
    for key in ("charge", "refund"):
        app.function(fn_id=key, on=key, retries=0)(lambda ctx: "done")
    server.run_of(app.send(to="charge"), "completed")
    assert server.get(f"apps/{app.id}/why") == {"why": None, "diagnoses": []}

    app.stop()
    with SdkApp(server, signing_key="ffff", port=URL(app.url).port) as deployed:
        deployed.function(fn_id="charge")(lambda ctx: None)
        deployed.serve()
        server.run_of(server.send(app.event("charge"), {"again": True}), "failed")
        assert server.http.post(f"/api/apps/{app.id}/probe").status_code == 202
        mismatch = found(app, "refund", "key_mismatch")
        assert mismatch["sentence"] == (
            f"The app at {app.url} refuses Stepwell's signing key, so both functions of {app.id} fail when called; "
            f"start it with INNGEST_BASE_URL={server.url} and the same INNGEST_SIGNING_KEY as Stepwell."
        )
        assert mismatch["evidence"][-1]["label"] == "1 failing run"
        assert attention(app) == ["key_mismatch"]
