"""Concurrency, throttle and priority: the controls that make a call wait and drop nothing."""

from datetime import timedelta

import pytest

from access.models import Environment
from engine.models import Gate, Job, Lane
from events.actions import send_events
from events.parsing import parse_events
from runs.actions.many import cancel_runs, replay_runs
from runs.control import control_for
from runs.models import Run
from tests.support.engine import Engine, data_of, errored, function, planned, ran, sleep

BY_USER = {"limit": 1, "key": "event.data.user"}


def field(calls, name="n"):
    return sorted(data_of(call)[name] for call in calls)


def flood(engine, count, name="go", data=b"{}"):
    body = b"[" + b",".join([b'{"name":"%s","data":%s}' % (name.encode(), data)] * count) + b"]"
    send_events(parse_events(body, engine.environment.id, "event_api"))


def assert_nothing_is_left():
    assert (Job.objects.count(), Gate.objects.count(), Lane.objects.count()) == (0, 0, 0)


@pytest.mark.parametrize("sent", [2, {"limit": 2}, [{"limit": 2}], [{"limit": 0}, {"limit": 2, "scope": "fn"}]])
def test_runs_take_free_slots_oldest_first(engine, sent):
    engine.register(function(concurrency=sent))
    for n in range(5):
        engine.send(data={"n": n})
    first, second = calls = engine.claim()
    assert field(calls) == [0, 1]
    assert list(control_for("engine").backlog(engine.environment).values()) == [3]
    assert field(third := engine.complete(first)) == [2]
    assert field(last := engine.complete(second, *third)) == [3, 4]
    engine.complete(*last)
    assert_nothing_is_left()


def test_keys_count_apart_and_missing_ones_together(engine):
    engine.register(function(concurrency=[BY_USER]))
    for n, user in enumerate([7, 7.0, "b", None, False]):
        engine.send(data={"n": n, "user": user})
    assert field(engine.claim()) == [0, 2, 3]


@pytest.mark.parametrize("pause", [sleep("nap", "1h"), errored("a")])
def test_a_run_that_sleeps_or_backs_off_holds_no_slot(engine, pause):
    call = engine.start({"n": 0}, concurrency=1)
    engine.send(data={"n": 1})
    assert engine.claim() == []
    assert field(engine.answer(call, [pause], retry_after="60")) == [1]


def test_parallel_steps_each_need_a_slot_and_the_older_run_goes_first(engine):
    call = engine.start({"n": 0}, concurrency=1)
    engine.send(data={"n": 1})
    engine.claim()
    (one,) = engine.answer(call, [planned("a"), planned("b")])
    (other,) = engine.answer(one, [ran(one.step_key)])
    (discovery,) = engine.answer(other, [ran(other.step_key)])
    assert field([one, other, discovery]) == [0, 0, 0]


@pytest.mark.parametrize("limit", [1, 2])
def test_blocked_jobs_of_equal_rank_all_get_their_turn(engine, limit):
    calls, done = engine.answer(engine.start(concurrency=limit), [planned(step) for step in "abcdefg"]), []
    while calls[0].step_key:
        done.append(calls[0].step_key)
        calls = calls[1:] + engine.answer(calls[0], [ran(calls[0].step_key)])
    assert sorted(done) == list("abcdefg")


def test_a_job_blocked_by_one_limit_holds_no_slot_of_the_other(engine):
    engine.register(function(concurrency=[{"limit": 2, "key": "event.data.region"}, BY_USER]))
    for user in "aaaab":
        engine.send(data={"region": "eu", "user": user})
    assert field(engine.claim(), "user") == ["a", "b"]


@pytest.mark.parametrize(("scope", "here", "elsewhere"), [("fn", 2, 1), ("env", 1, 1), ("account", 1, 0)])
def test_a_scope_shares_a_key_between_functions(engine, scope, here, elsewhere):
    limit = [{"limit": 1, "key": "'openai'", "scope": scope}]
    engine.register(function("a", concurrency=limit), function("b", concurrency=limit))
    engine.send()
    assert len(engine.claim()) == here
    other = Engine(Environment.objects.create(name="other"))
    other.register(function(concurrency=limit))
    other.send()
    assert len(other.claim()) == elsewhere


def test_a_cancelled_run_keeps_its_slot_until_its_call_is_over(engine):
    call = engine.start({"n": 0}, concurrency=1)
    engine.send(data={"n": 1})
    cancel_runs(Run.objects.filter(id=call.run_id), "Enough.")
    assert engine.claim() == []
    assert field(following := engine.answer(call, [ran("a")])) == [1]
    assert engine.attempts(call) == []
    engine.complete(*following)
    assert_nothing_is_left()


def test_the_slot_of_a_dead_engine_comes_back(engine):
    call = engine.start({"n": 0}, concurrency=1)
    engine.send(data={"n": 1})
    cancel_runs(Run.objects.filter(id=call.run_id), "Enough.")
    engine.rounds.extend_leases([call], timedelta(0))
    assert field(engine.claim()) == [1]


def test_cancelling_blocked_runs_leaves_nothing_in_the_way(engine):
    engine.register(function(concurrency=[{"limit": 1}, BY_USER]))
    for n in range(30):
        engine.send(data={"n": n, "user": n})
    (call,) = engine.claim()
    cancel_runs(Run.objects.filter(status="queued").exclude(event__data__n=29), "Enough.")
    assert field(last := engine.complete(call)) == [29]
    engine.complete(*last)
    assert_nothing_is_left()


def test_a_busy_key_takes_turns_with_a_quiet_one(engine):
    engine.register(function(concurrency=[{"limit": 1}, BY_USER]))
    flood(engine, 200, data=b'{"user":"busy"}')
    calls, order = engine.claim(), []
    engine.send(data={"user": "quiet"})
    engine.claim()
    for _ in range(3):
        order += field(calls := engine.complete(*calls), "user")
    assert order == ["busy", "quiet", "busy"]


def test_a_function_with_a_low_limit_is_not_starved_on_a_shared_key(engine):
    shared = {"key": "'api'", "scope": "env"}
    engine.register(
        function("many", on="many", concurrency=[{**shared, "limit": 3}]),
        function("one", on="one", concurrency=[{**shared, "limit": 1}]),
    )
    flood(engine, 100, "many")
    calls = engine.claim()
    engine.send("one")
    engine.claim()
    for _ in range(4):
        calls = calls[1:] + engine.complete(calls[0])
    assert "shop-one" in [call.function.slug for call in calls]


@pytest.mark.parametrize("most", [1_000, 90])
def test_a_function_that_hangs_leaves_room_for_the_others(environment, settings, most):
    settings.MAX_CALLS = most
    engine = Engine(environment)
    engine.register(function("hangs"), function("sibling", on="sibling"))
    engine.register(function("other", on="other", app="bank"), app="bank")
    flood(engine, 3 * most + 1)
    engine.route()
    hanging = sum(len(engine.rounds.play([], 200, True).calls) for _ in range(40))
    assert most - 1 <= hanging <= most
    flood(engine, 15, "sibling"), flood(engine, 15, "other")
    engine.route()
    assert len(engine.rounds.play([], 200, True).calls) == 30


@pytest.mark.parametrize("limit", [0, 5_000])
def test_a_flood_of_new_runs_delays_neither_another_function_nor_a_run_in_progress(engine, limit):
    engine.register(function(concurrency=limit), function("other", on="other"))
    engine.send(data={"n": "old"})
    (call,) = engine.claim()
    flood(engine, 2_000, data=b'{"n":"flood"}')
    engine.send("other", {"n": "other"})
    engine.route()
    engine.rounds.play([], 0, True), engine.rounds.play([], 0, True)
    engine.rounds.play([engine.answered(call, [planned("a")])], 0, False)
    assert {"old", "other"} < set(field(engine.rounds.play([], 6, True).calls))


def test_a_limit_that_is_added_raised_or_removed_applies_to_the_runs_already_queued(engine):
    engine.register(function())
    flood(engine, 9)
    engine.route()
    engine.register(function(concurrency=1))
    calls = engine.claim()
    assert len(calls) == 1
    engine.register(function(concurrency=3))
    assert len(calls := calls + engine.claim()) == 3
    engine.register(function())
    assert len(calls := calls + engine.claim()) == 9
    engine.complete(*calls)
    assert_nothing_is_left()


@pytest.mark.parametrize(
    "config", [{"concurrency": 1}, {"concurrency": {"fn": [{"limit": 1}]}}, {"throttle": {"limit": 1, "period": "1h"}}]
)
def test_a_limit_that_is_removed_and_restored_still_holds(engine, config):
    engine.start(**config)
    flood(engine, 9)
    engine.claim()
    engine.register(function())
    engine.rounds.play([], 0, True)
    engine.register(function(**config))
    assert engine.claim() == []


def test_a_limit_on_open_runs_is_held_through_a_sleep(engine):
    first = engine.start({"n": 0}, concurrency={"fn": [{"limit": 1}], "step": [{"limit": 5, "scope": "Fn"}]})
    engine.send(data={"n": 1}), engine.send(data={"n": 2})
    assert engine.answer(first, [sleep("nap", "1h")]) == []
    cancel_runs(Run.objects.filter(id=first.run_id), "Enough.")
    assert field(second := engine.claim()) == [1]
    assert field(third := engine.complete(*engine.answer(*second, [ran("a")]))) == [2]
    engine.complete(*third)
    assert_nothing_is_left()


def test_priority_orders_blocked_runs_and_takes_a_slot_between_steps(engine):
    call = engine.start({"n": 0}, concurrency=1, priority={"run": "event.data.n"})
    for n in (-60, 1.5, 60, 10**9):
        engine.send(data={"n": n})
    engine.claim()
    calls, order = engine.answer(call, [ran("a")]), []
    while calls:
        order += field(calls)
        calls = engine.complete(*calls)
    assert order == [10**9, 60, 0, 1.5, -60]


def test_priority_never_fires_a_timer_early_nor_delays_a_free_run(engine):
    call = engine.start({"n": -600}, priority={"run": "event.data.n"})
    engine.send(data={"n": 43_200})
    (urgent,) = engine.complete(call)
    assert engine.answer(urgent, [sleep("nap", "1m")]) == []


def test_a_throttle_lets_a_burst_through_and_then_one_an_interval(engine):
    engine.register(function(throttle={"limit": 2, "period": "2h", "burst": 1, "key": "event.data.user"}))
    for n in range(6):
        engine.send(data={"n": n, "user": "a"})
    engine.send(data={"n": 9, "user": "b"})
    assert field(calls := engine.claim()) == [0, 1, 2, 9]
    # Later steps and retries are exempt.
    assert len(engine.answer(calls[0], [errored("a")])) == len(engine.answer(calls[1], [planned("a")])) == 1
    Job.objects.filter(state="leased").update(leased_until=calls[0].clock.now() + timedelta(days=1))
    engine.pass_time(minutes=59)
    assert engine.claim() == []
    engine.pass_time(minutes=2)
    assert field(engine.claim()) == [3]


def test_cancelled_runs_use_up_none_of_a_throttle_and_a_replay_waits_its_turn(engine):
    engine.register(function(throttle={"limit": 1, "period": "1h"}))
    flood(engine, 50)
    (call,) = engine.claim()
    engine.complete(call)
    cancel_runs(Run.objects.all(), "Enough.")
    replay_id = replay_runs(Run.objects.filter(id=call.run_id)).only()
    assert engine.claim() == []
    engine.pass_time(hours=1)
    (call,) = engine.claim()
    assert call.run_id == replay_id
    engine.complete(call)
    engine.pass_time(hours=1)
    engine.claim()
    assert_nothing_is_left()


@pytest.mark.parametrize("option", ["concurrency", "throttle", "rateLimit", "debounce", "singleton", "batchEvents"])
def test_a_key_that_fails_on_an_event_fails_only_that_run_and_says_where(engine, option):
    settings = {"limit": 5, "period": "1m", "maxSize": 2, "timeout": "1m", "key": "int(event.data.n)"}
    engine.register(function(**{option: settings}), function("other"))
    engine.send(data={"n": "seven"})
    (call,) = engine.claim()
    failed = Run.objects.get(status="failed")
    assert (call.function.slug, failed.error_type) == ("shop-other", "ExpressionError")
    assert "key `int(event.data.n)` failed on this event" in failed.error_message
