import json
from contextlib import suppress
from datetime import timedelta

from django.db import connection
from django.db.models import F

from access.models import Environment
from engine.models import Bucket, Router, Schedule, Wait
from engine.routing.passes import retry_set_aside
from engine.tasks import forget_full_buckets, forget_unheard_announcements
from events.models import Event, InboxItem
from runs.actions.many import cancel_runs
from runs.models import Outcome, Run
from tests.support.engine import Engine, function, ran, sent, wait
from tests.support.waiting import wait_for

SAME_ORDER = "event.data.order == async.data.order"


def outcomes(event_id):
    return dict(Outcome.objects.filter(event=event_id).values_list("function__key", "kind"))


def test_every_listening_function_gets_an_outcome(engine):
    engine.register(
        function("exact", on="order/a.b"),
        function("twice", triggers=[{"event": "order/*"}, {"event": "order/a.*"}]),
        function("large", triggers=[{"event": "order/a.b", "expression": "event.data.total > 100"}]),
        function("broken", triggers=[{"event": "order/a.b", "expression": "event.data.total"}]),
        function("deaf", triggers=[{"event": "*"}, {"event": "ord*"}, {"event": "order/a"}]),
    )
    event_id = engine.send("order/a.b", {"total": 5})
    assert len(engine.claim()) == 2
    assert outcomes(event_id) == {
        "exact": "started",
        "twice": "started",
        "large": "filtered_out",
        "broken": "expression_error",
    }


def test_an_event_id_starts_a_function_once_a_day(engine):
    engine.register(function())
    first, same_pass = engine.send(id="once"), engine.send(id="once")
    engine.route()
    later = engine.send(id="once")
    engine.route()
    assert [outcomes(event)["work"] for event in (first, same_pass, later)] == ["started", "duplicate", "duplicate"]
    assert set(Event.objects.filter(duplicate=True).values_list("id", flat=True)) == {same_pass, later}

    forget_full_buckets()
    assert Bucket.objects.update(full_at=F("full_at") - timedelta(hours=24)) == 1
    engine.send(id="once")
    engine.route()
    assert Run.objects.count() == 2

    Bucket.objects.update(full_at=F("full_at") - timedelta(days=3))
    forget_full_buckets()
    assert not Bucket.objects.exists()


def test_nothing_crosses_environments(engine):
    other = Engine(Environment.objects.create(name="other"))
    call = engine.start()
    engine.answer(call, [wait("w", "go")])
    other.send("go")
    assert engine.claim() == []
    assert not InboxItem.objects.exists()


def test_a_wait_sees_an_event_that_was_routed_during_its_call(engine):
    engine.send("paid", {"order": 1, "when": "before the run"})
    call = engine.start({"order": 1})
    engine.send("paid", {"order": 1.0, "when": "during"})
    engine.send("paid", {"order": 1, "when": "during, second"})
    engine.route()
    (call,) = engine.answer(call, [wait("w", "paid", SAME_ORDER)])
    assert sent(call)["steps"]["w"]["data"]["when"] == "during"


def test_a_wait_sees_an_event_that_came_while_its_call_was_backing_off(engine):
    (call,) = engine.answer(engine.start(), [ran("email")])
    engine.send("confirmed")
    (retry,) = engine.answer(call, b"deploying", 502)
    (call,) = engine.answer(retry, [wait("w", "confirmed")])
    assert sent(call)["steps"]["w"]["name"] == "confirmed"


def test_a_wait_ignores_an_event_from_before_the_last_step_ended_even_after_a_reload(engine):
    (call,) = engine.answer(engine.start(), [ran("a")])
    engine.send("early")
    wait_for(lambda: call.clock.now() > Event.objects.get(name="early").received_at)
    (call,) = engine.answer(call, [ran("b")])
    call.state = None
    assert engine.answer(call, [wait("w", "early")]) == []


def test_an_event_that_cannot_be_routed_is_set_aside_and_holds_up_no_other(client, engine):
    engine.register(function())
    before, poison, after = (engine.send() for _ in range(3))
    with connection.cursor() as cursor:
        cursor.execute(f"ALTER TABLE runs_run ADD CONSTRAINT fussy CHECK (event_id <> '{poison}')")
        try:
            engine.route()
        finally:
            cursor.execute("ALTER TABLE runs_run DROP CONSTRAINT fussy")
    assert set(Run.objects.values_list("event", flat=True)) == {before, after}
    assert "could not route this event" in client.get(f"/env/dev/events/{poison}/").text
    retry_set_aside()
    assert len(engine.claim()) == 3


def test_the_next_wait_does_not_take_the_same_event_again(engine):
    engine.answer(engine.start(), [wait("first", "tick")])
    engine.send("tick")
    assert engine.answer(*engine.claim(), [wait("second", "tick")]) == []


def test_one_event_resumes_every_matching_wait_whatever_its_shape(engine):
    engine.register(function())
    conditions = [SAME_ORDER, f"{SAME_ORDER} && async.data.total > 5", "async.data.total > 5", "async.data.order == 2"]
    for condition in conditions:
        engine.send(data={"order": 1})
        engine.answer(*engine.claim(), [wait("w", "paid", condition)])
    engine.send("paid", {"order": 1, "total": 9})
    assert len(engine.claim()) == 3
    assert Wait.objects.get().condition == conditions[-1]


def test_an_event_that_came_in_time_beats_a_deadline_that_passed_while_it_was_unrouted(engine, monkeypatch):
    monkeypatch.setattr("engine.routing.passes._ITEMS_PER_PASS", 1)
    engine.answer(engine.start(), [wait("w", "paid")])
    engine.send("noise")
    paid = Event.objects.get(id=engine.send("paid"))
    Wait.objects.update(expires_at=paid.received_at)
    (call,) = engine.claim()
    assert sent(call)["steps"]["w"]["id"] == paid.id


def test_an_event_after_the_deadline_is_too_late(engine):
    engine.answer(engine.start(), [wait("w", "paid")])
    Wait.objects.update(expires_at=F("since"))
    engine.send("paid")
    (call,) = engine.claim()
    assert sent(call)["steps"] == {"w": None}


def test_a_cancel_rule_matches_only_events_after_the_trigger(engine):
    engine.register(function(cancel=[{"event": "go", "if": SAME_ORDER}]))
    events = [engine.send(data={"order": order}) for order in (1, 2, 1)]
    assert len(engine.claim()) == 2
    assert [Run.objects.get(event=event).status for event in events] == ["cancelled", "running", "running"]


def internal_events():
    events = Event.objects.filter(name__startswith="inngest/").order_by("received_at")
    return [(event.name, json.loads(event.payload)["_inngest"]["status"]) for event in events]


def test_internal_events_are_stored_only_when_something_listens(engine):
    engine.fail(engine.start())
    assert internal_events() == []

    engine.register(function(), function("watch", on="inngest/function.failed"))
    engine.send(), engine.send(data={"n": 2})
    first, second = engine.claim()
    engine.finish(first)
    (handler,) = engine.answer(second, {"name": "E", "message": "no"}, 500, x_inngest_no_retry="true")
    event = sent(handler)["event"]
    assert event["id"] == event["data"]["run_id"] == second.run_id
    assert (event["data"]["function_id"], event["data"]["event"]["data"]) == ("shop-work", {"n": 2})
    assert event["data"]["error"] == {"name": "E", "message": "no", "error": "no"}

    engine.fail(handler)  # and this must not start the handler again
    assert internal_events() == [("inngest/function.failed", "Failed")]


def test_a_cancelled_run_is_announced_but_not_as_failed(engine):
    engine.register(function(), function("watch", on="inngest/function.*"))
    engine.send()
    engine.route()
    cancel_runs(Run.objects.all(), "Enough.")
    engine.route()
    assert internal_events() == [
        ("inngest/function.finished", "Cancelled"),
        ("inngest/function.cancelled", "Cancelled"),
    ]


def test_a_run_can_wait_for_another_to_finish(engine):
    engine.register(function(), function("child", on="child"))
    engine.send(), engine.send("child")
    parent, child = engine.claim()
    engine.answer(parent, [wait("w", "inngest/function.finished", "async.data.function_id == 'shop-child'")])
    (child,) = engine.answer(child, [ran("a")])
    forget_unheard_announcements()
    (parent,) = engine.answer(child, 42, 200)
    assert sent(parent)["steps"]["w"]["data"]["result"] == 42

    forget_unheard_announcements()
    engine.finish(parent)
    assert len(internal_events()) == 1


def test_the_first_wait_for_a_run_that_finished_during_its_call_is_resumed(engine):
    engine.register(function(), function("child", on="child"))
    engine.send(), engine.send("child")
    parent, child = engine.claim()
    engine.answer(child, b"[1e-20000]", 200)
    (parent,) = engine.answer(parent, [wait("w", "inngest/function.finished")])
    assert b'"result":[1e-20000]' in parent.body
    assert len(internal_events()) == 1


def test_a_fault_in_the_timers_of_one_environment_holds_up_no_other(engine):
    other = Engine(Environment.objects.create(name="other"))
    other.register(function(triggers=[{"cron": "* * * * *"}]))
    engine.start()
    Router.objects.filter(environment=other.environment).update(passed_at=None)
    Schedule.objects.update(cron="broken", fire_at=F("fire_at") - timedelta(hours=1))
    engine.send()
    for _ in range(3):
        with suppress(ValueError):
            engine.passes.route()
    assert Run.objects.count() == 2
