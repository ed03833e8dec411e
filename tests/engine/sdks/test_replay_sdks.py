"""Replay, rerun and cancel with the real SDKs."""

import threading
from datetime import timedelta

import inngest
import pytest

from tests.support.waiting import wait_for

HOUR = timedelta(hours=1)


def replay(server, run, **body):
    return server.http.post(f"/api/runs/{run['run_id']}/replay", json=body).raise_for_status().json()


def kept(run):
    return {step["step_name"]: step["kept_from"] for step in run["steps"] if step["kept_from"]}


def rerun_twice(app):
    """The function fails at `email` in its first run and at `ship` in its second."""
    event_id = app.send({"order": 7})
    server = app.server
    wait_for(lambda: any(step["kind"] == "wait" for step in server.run_of(event_id, "waiting")["steps"]))
    app.send({"by": "card"}, "paid")
    first = server.run_of(event_id, "failed")
    second = server.run(replay(server, first, from_failed_step=True)["run_id"], "failed")
    third = server.run(replay(server, second, from_failed_step=True)["run_id"], "completed")

    early = dict.fromkeys(["quote", "nap", "paid", "lookup", "charge"], first["run_id"])
    assert kept(second) == early
    assert kept(third) == {**early, "email": second["run_id"]}
    assert third["output"] == [14, "card", "no account", "charge"]
    wait_for(lambda: "ship" in app.seen)
    assert app.seen == ["quote", "lookup", "charge", "email", "ship"]
    return third


def test_python_reruns_keep_invokes_sleeps_waits_caught_errors_and_siblings(app):
    broken = ["email", "ship"]

    @app.function(on="never")
    def quote(ctx):
        app.note(ctx, "quote")
        return ctx.event.data["order"] * 2

    def act(name):
        if name in broken:
            broken.remove(name)
            # The SDK does not say which step raised the second of these.
            raise ConnectionError(name) if name == "email" else inngest.NonRetriableError(name)
        app.seen.append(name)
        if name == "lookup":
            raise LookupError("no account")
        return name

    @app.function(retries=0)
    def checkout(ctx):
        total = ctx.step.invoke("quote", function=quote, data=ctx.event.data)
        ctx.step.sleep("nap", timedelta(seconds=1))
        paid = ctx.step.wait_for_event("paid", event=app.event("paid"), timeout=HOUR)
        try:
            account = ctx.step.run("lookup", act, "lookup")
        except inngest.StepError as error:
            account = error.message
        both = ctx.group.parallel(
            (lambda: ctx.step.run("charge", act, "charge"), lambda: ctx.step.run("email", act, "email"))
        )
        ctx.step.run("ship", act, "ship")
        return [total, paid.data["by"], account, both[0]]

    third = rerun_twice(app)
    again = app.server.run(replay(app.server, third, from_step="lookup")["run_id"], "completed")
    assert (list(kept(again)), app.seen.count("charge")) == (["quote", "nap", "paid"], 2)


def test_typescript_reruns_keep_the_same(ts):
    ts.sync("""
        const broken = new Set(['email', 'ship']);
        const quote = fn({id: 'quote', triggers: [{event: event('never')}]}, async ({event, step}) => {
            await note(step, 'quote');
            return event.data.order * 2;
        });
        fn({retries: 0}, async ({event: {data}, step}) => {
            const act = (name) => step.run(name, () => {
                if (broken.delete(name)) throw name === 'email' ? new Error(name) : new sdk.NonRetriableError(name);
                see(name);
                if (name === 'lookup') throw new Error('no account');
                return name;
            });
            const total = await step.invoke('quote', {function: quote, data});
            await step.sleep('nap', '1s');
            const paid = await step.waitForEvent('paid', {event: event('paid'), timeout: '1h'});
            const account = await act('lookup').catch((error) => error.message);
            const [charge] = await Promise.all([act('charge'), act('email')]);
            await act('ship');
            return [total, paid.data.by, account, charge];
        });
    """)
    rerun_twice(ts)


@pytest.mark.parametrize(
    "control",
    [
        {"idempotency": "event.data.id"},
        {"rate_limit": inngest.RateLimit(limit=1, period=HOUR)},
        {"debounce": inngest.Debounce(period=timedelta(seconds=1))},
        {"batch_events": inngest.Batch(max_size=2, timeout=HOUR)},
    ],
    ids=lambda control: next(iter(control)),
)
def test_a_replay_gets_the_same_events_and_runs_every_step_whatever_would_drop_them(app, control):
    @app.function(**control)
    def work(ctx):
        return app.note(ctx, [event.model_dump() for event in ctx.events])

    event_id = app.send({"id": 2**63 - 2}, id="only-once")
    if "batch_events" in control:
        app.send({"id": 1})
    first = app.server.run(wait_for(lambda: app.server.routed(event_id)["runs"])[0]["run_id"], "completed")
    second = app.server.run(replay(app.server, first)["run_id"], "completed")
    assert app.seen == [first["output"]] * 2
    assert (len(first["output"]), second["replay_of"]) == (1 + ("batch_events" in control), first["run_id"])


def test_a_cancelled_run_takes_no_further_step_and_has_no_on_failure(app):
    began, go_on = threading.Event(), threading.Event()

    def fail_slowly():
        began.set()
        go_on.wait(30)
        raise ValueError("late")

    @app.function(retries=0, concurrency=[inngest.Concurrency(limit=1)], on_failure=lambda ctx: app.note(ctx, "failed"))
    def work(ctx):
        if ctx.event.data["slow"]:
            ctx.step.run("slow", fail_slowly)
        app.note(ctx, ctx.event.data)

    run = app.play("running", {"slow": True})
    assert began.wait(30)
    cancelled = app.server.http.post(f"/api/runs/{run['run_id']}/cancel").json()
    go_on.set()
    app.play("completed", {"slow": False})  # it gets the slot only once the late answer has been dealt with
    assert (app.server.get(f"runs/{run['run_id']}"), app.seen) == (cancelled, [{"slow": False}])
