"""Retention beside the real engine: each run that it could have harmed goes on to its end."""

import json

from django.utils import timezone

from access.audit import Actor
from engine.models import Job, Wait
from events.models import Event
from runs.actions.many import replay_runs
from runs.actions.pausing import pause_function, resume_function
from runs.bulk import lifecycle
from runs.errors.standing import standing_of
from runs.models import Attempt, Function, Run
from sources.traces.models import Assembly
from tests.support import spans
from tests.support.engine import data_of, function, invoke, ran, sent, wait
from tests.support.retention import expire, ids
from tests.support.waiting import wait_for


def days_later(engine):
    engine.pass_time(days=3)
    expire(engine.environment)


def test_it_counts_from_the_end_and_an_open_run_keeps_its_events(engine):
    call = engine.start({"order": 1})
    engine.answer(call, [wait("paid", "paid", timeout="30d")])
    paid = engine.send("paid", {"cents": 5})
    engine.answer(*engine.claim(), [wait("shipped", "shipped", timeout="30d")])
    engine.send("unheard")
    engine.route()
    days_later(engine)
    assert ids(Event) == {engine.run(call).event_id, paid}

    shipped = engine.send("shipped")
    engine.route()  # only the job knows of it now
    assert Job.objects.get().event_id == shipped
    days_later(engine)
    (last,) = engine.claim()
    assert data_of(last) == {"order": 1}
    assert [step["name"] for step in sent(last)["steps"].values()] == ["paid", "shipped"]
    engine.finish(last)
    expire(engine.environment)
    assert (len(ids(Run)), len(ids(Event))) == (1, 3)
    days_later(engine)
    assert (ids(Run), ids(Event), Attempt.objects.count()) == (set(), set(), 0)


def test_unrouted_debounced_and_batched_events_start_their_runs(engine):
    engine.register(
        function("plain", on="plain"),
        function("debounced", on="debounced", debounce={"period": "7d"}),
        function("batched", on="batched", batchEvents={"maxSize": 3, "timeout": "60s"}),
    )
    superseded = engine.send("debounced", {"n": 0})
    needed = {engine.send(name, {"n": n}) for n, name in enumerate(["debounced", "batched", "batched"], 1)}
    engine.route()
    needed.add(engine.send("plain", {"n": 4}))
    assert superseded in ids(Event)
    days_later(engine)
    assert ids(Event) == needed

    engine.pass_time(days=5)
    engine.route()
    days_later(engine)  # they are queued runs now
    calls = engine.claim()
    assert sorted([event["data"]["n"] for event in sent(call)["events"]] for call in calls) == [[1], [2, 3], [4]]
    engine.complete(*calls)
    days_later(engine)
    assert ids(Event) == set()


def test_an_event_stays_while_a_stalled_run_may_yet_wait_for_it(engine):
    (call,) = engine.answer(engine.start(), [ran("reserve")])
    paid = engine.send("paid")
    engine.route()
    days_later(engine)
    assert paid in ids(Event)

    (call,) = engine.claim()  # its lease ran out
    engine.rounds.play([engine.answered(call, [wait("paid", "paid", timeout="30d")])], 0, False)
    assert Wait.objects.get().match_key is None
    days_later(engine)
    (resumed,) = engine.claim()
    assert engine.run(resumed).attempts.get(name="paid").event_id == paid


def test_a_childs_result_reaches_its_parent(engine):
    engine.register(function("parent"), function("child", on="never"))
    engine.send()
    (parent,) = engine.claim()
    (child,) = engine.answer(parent, [invoke("ask", "shop-child", timeout="30d")])
    engine.rounds.play([engine.answered(child, 42, 200)], 0, False)
    days_later(engine)  # before the router has heard
    engine.route()
    days_later(engine)  # before the parent has read it
    (resumed,) = engine.claim()
    assert json.dumps(sent(resumed)["steps"]) == '{"ask": {"data": 42}}'
    engine.finish(resumed)
    expire(engine.environment)
    assert ids(Run) == {parent.run_id}


def test_a_child_outlives_its_parent_and_can_fail_and_be_replayed(client, engine):
    engine.register(function("parent"), function("child", on="never"), function("on", on="inngest/function.failed"))
    engine.send()
    (parent,) = engine.claim()
    (child,) = engine.answer(parent, [invoke("ask", "shop-child", timeout="1h")])
    engine.answer(child, [wait("paid", "paid", timeout="30d")])
    engine.pass_time(hours=2)
    engine.finish(*engine.claim())
    days_later(engine)
    assert ids(Run) == {child.run_id}
    assert client.get(f"/env/dev/runs/{child.run_id}/").status_code == 200

    engine.send("paid")
    (handler,) = engine.answer(*engine.claim(), {"message": "no"}, 500, x_inngest_no_retry="true")
    assert data_of(handler)["run_id"] == child.run_id
    replay_runs(Run.objects.filter(id=child.run_id), from_failed_step=True)
    assert [step["name"] for step in sent(*engine.claim())["steps"].values()] == ["paid"]


def test_a_paused_functions_runs_keep_their_events(engine, environment):
    engine.register(function())
    actor, paused = Actor(environment, "Test"), Function.objects.get()
    pause_function(actor, paused)
    engine.send("go", {"order": 1})
    assert engine.claim() == []
    days_later(engine)
    resume_function(actor, paused)
    assert data_of(*wait_for(engine.claim)) == {"order": 1}


def test_a_failure_handler_gets_a_run_that_ended_before_the_engine_stopped(engine):
    engine.register(function(), function("handler", on="inngest/function.failed"))
    engine.send("go", {"order": 1})
    (call,) = engine.claim()
    engine.rounds.play([engine.answered(call, {"message": "no"}, 500, x_inngest_no_retry="true")], 0, False)
    days_later(engine)
    (handler,) = engine.claim()
    assert data_of(handler)["event"]["data"] == {"order": 1}


def test_a_chain_of_replays_goes_whole_or_not_at_all(engine):
    first = engine.fail(engine.start({"order": 1}))
    engine.pass_time(days=3)
    replay_runs(Run.objects.all())
    days_later(engine)
    assert standing_of(first).state == "replaying"
    (call,) = engine.claim()
    assert data_of(call) == {"order": 1}
    recovered = engine.finish(call)
    engine.pass_time(days=3)
    replay_runs(Run.objects.filter(id=recovered.id))
    last = engine.fail(*engine.claim())
    expire(engine.environment)
    assert (len(ids(Run)), standing_of(last).state) == (3, "recovered")
    days_later(engine)
    assert (ids(Run), ids(Event)) == (set(), set())


def test_a_bulk_action_keeps_its_runs_until_it_ends(engine, environment):
    run = engine.fail(engine.start())
    actor = Actor(environment, "Test")
    action = lifecycle.start(actor, lifecycle.draft(actor, "replay", Run.objects.all()).id, by_worker=False)
    days_later(engine)
    assert ids(Run) == {run.id}
    lifecycle.stop(actor, action.id)
    expire(environment)
    assert ids(Run) == set()


def test_a_repeat_within_its_window_is_known_whatever_was_deleted(engine):
    engine.register(function())
    engine.send(id="order-1")
    engine.finish(*engine.claim())
    for model, column in ((Run, "ended_at"), (Event, "received_at")):
        model.objects.update(**{column: "2000-01-01T00:00Z"})
    expire(engine.environment)
    repeat = engine.send(id="order-1")
    assert (engine.claim(), engine.outcome(repeat).kind, ids(Event)) == ([], "duplicate", {repeat})


def test_a_cancelled_run_stays_while_it_holds_a_slot_and_keeps_the_event_that_cancelled_it(engine):
    engine.start(concurrency=[{"limit": 1}], cancel=[{"event": "stop"}])
    stop = engine.send("stop")
    engine.route()
    days_later(engine)
    assert (Run.objects.get().status, stop in ids(Event)) == ("cancelled", True)

    engine.send()
    assert len(engine.claim()) == 1  # the slot came back
    expire(engine.environment)
    assert (Run.objects.get().is_open, stop in ids(Event)) == (True, False)


def test_a_trace_stays_while_late_spans_are_expected(engine, environment):
    spans.send(environment, spans.span(1))
    Assembly.objects.update(due_at=timezone.now())
    days_later(engine)
    assert len(ids(Run)) == 1
    spans.let_pass(days=1)
    days_later(engine)
    assert (ids(Run), ids(Assembly)) == (set(), set())
