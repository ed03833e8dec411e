import pytest

from engine.why import waiters, waiting
from engine.why.differences import similar_names
from runs.models import Run
from tests.support.engine import function, wait

SAME_ORDER = "async.data.order == event.data.order"


def begin_wait(engine, call, condition=SAME_ORDER, name="order/paid", step="payment"):
    assert engine.answer(call, [wait(step, name, condition)]) == []
    return call.run_id


def send_early(engine, data, name="order/paid"):
    """While the run is still on its first step."""
    event_id = engine.send(name, data)
    engine.route()
    return event_id


def after_a_step(engine, call):
    (call,) = engine.answer(call, [{"id": f"step-{call.steps_sent}", "op": "StepRun", "name": "prepare"}])
    return call


def test_none_came_and_other_customers_events_need_no_attention(engine, why, attention):
    call = engine.start({"order": 42})
    send_early(engine, {"order": 41})
    run_id = begin_wait(engine, after_a_step(engine, call))
    assert why(run_id)[0]["sentence"].startswith(
        "payment waits for the event order/paid, but none has come; it times out at 20"
    )
    for name, order in (("order/paid", 420), ("order/paid", "43"), ("order/pain", 43), ("order/viewed", 42)):
        engine.send(name, {"order": order, "amount": 42})
    engine.route()
    (found,) = why(run_id)
    assert found["sentence"].startswith(
        '2 events order/paid came, but none matched: in the nearest, data.order was "43" where the wait needs 42; '
    )
    assert (found["needs_attention"], attention()) == (False, {})
    engine.send("order/unpaid", {"order": 42})
    assert (why(run_id)[0]["kind"], attention()) == ("similar_name", {})
    engine.send("order/paid", {"order": 42})
    assert why(run_id)[0]["kind"] == "event_came"


@pytest.mark.parametrize(
    ("condition", "data", "words", "is_slip"),
    [
        (SAME_ORDER, {"order": "42"}, 'data.order was the string "42" where the wait needs the number 42', True),
        (SAME_ORDER, {"a": {"id": 42}}, "data.order was missing where the wait needs 42, which was in data.a.id", True),
        (
            "async.data.to == event.data.to",
            {"to": "ADA\0 "},
            'data.to was "ADA\\u0000 " where the wait needs "ada\\u0000"',
            True,
        ),
        ("async.data.order == event.data.ordr", {"order": 42}, "was 42 where the run's own event has no value", True),
        (
            f"async.data.ok == true && {SAME_ORDER}",
            {"order": 42, "ok": False},
            "ok was false where the wait needs true",
            False,
        ),
        (
            f"{SAME_ORDER} && async.data.sum > event.data.order",
            {"order": 42, "sum": 5},
            "async.data.sum is 5, event.data.order is 42",
            False,
        ),
    ],
)
def test_the_field_that_differed_is_found_among_other_traffic(engine, why, attention, condition, data, words, is_slip):
    run_id = begin_wait(engine, engine.start({"order": 42, "to": "ada\0"}), condition)
    meant = engine.send("order/paid", data)
    for order in range(30 * ("ordr" not in condition)):
        engine.send("order/paid", {"order": order, "ok": True, "to": f"user {order}"})
    engine.route()
    (found,) = why(run_id)
    assert words in found["sentence"]
    assert (found["evidence"][0]["href"], found["needs_attention"]) == (f"/env/dev/events/{meant}/", is_slip)
    assert list(attention()) == ["field_differed"] * is_slip


def test_a_similar_name_needs_attention_once_one_would_have_matched(engine, why, attention):
    run_id = begin_wait(engine, engine.start({"order": 42}), name="order/payed")
    engine.send("order.Payed", {"order": 1})
    assert (why(run_id)[0]["kind"], attention()) == ("similar_name", {})
    engine.send("order.Payed", {"order": 42})
    assert attention()["similar_name"].startswith(
        "A run of work is still waiting: the wait is for order/payed, but a similar name, order.Payed, is "
        "being sent, and one of those would have matched; it times out at"
    )


def test_names_are_similar_by_what_they_do_not_share():
    alike = ["shop/order.canceled", "shop/orders.cancelled", "Shop/orderCancelled", "order.cancelled"]
    others = ["shop/order.cancelled", "shop/order.created", "shop/trial.cancelled", "shop", ""]
    assert sorted(similar_names("shop/order.cancelled", alike + others)) == sorted(alike)


def test_early_events_of_alike_runs_are_one_line_and_reading_is_bounded(engine, why, attention, monkeypatch):
    engine.register(function())
    for order in range(3):
        engine.send(data={"order": order})
    for call in engine.claim():
        send_early(engine, {"order": float(Run.objects.get(id=call.run_id).event.data["order"])})
        run_id = begin_wait(engine, after_a_step(engine, call))
    assert attention()["early_event"].startswith("3 runs of work are still waiting. For one of them, a matching event")

    monkeypatch.setattr(waiting, "_MOST_READ", 25)
    engine.pass_time(seconds=1)
    for order in range(30):
        engine.send("order/paid", {"order": 100 + order})
    assert why(run_id)[0]["kind"] == "early_event"
    other = begin_wait(engine, engine.start({"order": 9}))
    for order in range(30):
        engine.send("order/paid", {"order": 200 + order})
    assert why(other)[0]["sentence"].startswith("25+ events order/paid came, but none matched: in the nearest")
    monkeypatch.setattr(waiters, "_BYTES_PER_EVENT", 0)
    assert why(other)[0]["sentence"].startswith("25+ events order/paid came, but none matched; the wait")


def test_an_event_that_the_run_has_already_had_is_not_early(engine, why, attention):
    engine.register(function(on="message"))
    engine.send("message", {"order": 42})
    run_id = begin_wait(engine, *engine.claim(), name="message")
    assert why(run_id)[0]["kind"] == "no_event"
    engine.register(function(on="other"))
    engine.send("message", {"order": 42, "text": "hello"})
    begin_wait(engine, *engine.claim(), name="message", step="next")
    assert (why(run_id)[0]["kind"], attention()) == ("no_event", {})


def test_a_stream_of_matching_events_needs_no_attention(engine, why, attention):
    call = engine.start({"order": 42})
    for price in range(3):
        send_early(engine, {"order": 42, "price": price})
    run_id = begin_wait(engine, after_a_step(engine, call))
    assert (why(run_id)[0]["kind"], attention()) == ("early_event", {})


def test_an_event_that_resumed_another_run_is_not_early_except_for_its_replay(engine, client, why, attention):
    first = begin_wait(engine, engine.start({"order": 42}))
    engine.send("order/paid", {"order": 42})
    engine.complete(*engine.claim())
    second = begin_wait(engine, engine.start({"order": 42, "again": True}))
    assert (why(second)[0]["kind"], attention()) == ("no_event", {})
    client.post(f"/api/runs/{first}/replay")
    replay = begin_wait(engine, *engine.claim())
    assert [found["kind"] for found in why(replay)] == ["early_event", "replay"]
    assert list(attention()) == ["early_event"]
