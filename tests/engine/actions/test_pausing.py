"""A paused function's runs wait as queued, at no cost to anything else."""

import math
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from access.audit import Actor
from engine.dispatch import holding
from engine.models import Gate, Job, Wait
from runs.actions.many import replay_runs
from runs.actions.pausing import pause_function, resume_function
from runs.models import Function, Run
from tests.support.engine import Engine, data_of, function, invoke, ran, sleep

SHARED_SLOT = [{"limit": 1, "scope": "env", "key": '"bank"'}]


def pause(engine):
    pause_function(Actor(engine.environment, "Test"), Function.objects.get(key="work"))


def resume(engine):
    resume_function(Actor(engine.environment, "Test"), Function.objects.get(key="work"))


def send(engine, *numbers, name="go"):
    for number in numbers:
        engine.send(name, {"n": number})
    engine.route()


def numbers(calls):
    return sorted(data_of(call)["n"] for call in calls)


def states():
    return sorted(Job.objects.values_list("state", flat=True))


def test_new_runs_wait_while_started_ones_go_on_and_a_sync_keeps_the_pause(engine):
    started = engine.start({"n": 0})
    pause(engine)
    engine.register(function(retries=3))
    send(engine, 1)
    (second,) = engine.answer(started, [ran("a")])
    assert engine.answer(second, [sleep("nap", "1h")]) == []
    engine.pass_time(hours=2)
    assert engine.finish(*engine.claim()).id == started.run_id
    assert Run.objects.open().get().status == "queued"
    resume(engine)
    assert numbers(engine.claim()) == [1]


def test_cron_invoked_and_replayed_runs_wait_too(engine):
    triggers = [{"event": "go"}, {"cron": "0 0 * * *"}]
    engine.register(function(triggers=triggers), function("parent", on="start"))
    send(engine, 1)
    failed = engine.fail(*engine.claim())
    pause(engine)
    send(engine, 2, name="start")
    assert engine.answer(*engine.claim(), [invoke("child", "shop-work")]) == []
    replay_runs(Run.objects.filter(id=failed.id)).only()
    engine.pass_time(days=1)
    assert engine.claim() == []
    resume(engine)
    assert {engine.run(call).event.origin for call in engine.claim()} == {"event_api", "step", "cron"}


@pytest.mark.parametrize("limit", [{}, {"concurrency": SHARED_SLOT}])
def test_runs_queued_before_the_pause_wait_too(engine, limit):
    engine.register(function(**limit))
    send(engine, 1, 2, 3)
    engine.rounds.play([], 0, True)  # under a limit, one now has the slot and two are blocked
    pause(engine)
    assert (engine.claim(), states()) == ([], ["held"] * 3)
    assert not Gate.objects.filter(used__gt=0).exists()
    resume(engine)
    assert numbers(engine.claim()) == ([1] if limit else [1, 2, 3])


def test_a_started_run_that_is_blocked_is_not_held(engine):
    first = engine.start({"n": 1}, concurrency=SHARED_SLOT)
    engine.answer(first, [sleep("nap", "1m")])
    send(engine, 2, 3)
    (second,) = engine.claim()
    engine.pass_time(seconds=5)
    Job.objects.filter(run=first.run_id).update(rank="2020-01-01T00:00Z")
    assert engine.claim() == []
    pause(engine)
    assert (engine.claim(), states()) == ([], ["blocked", "held", "leased"])
    assert numbers(engine.complete(second)) == [1]


def test_held_runs_take_no_slot_and_no_token(engine):
    throttle = {"limit": 2, "period": "1h"}
    engine.register(
        function(concurrency=SHARED_SLOT, throttle=throttle), function("other", on="other", concurrency=SHARED_SLOT)
    )
    send(engine, 1, 2)  # these have yet to face their gates
    pause(engine)
    send(engine, 3)
    send(engine, 9, name="other")
    (other,) = engine.claim()
    assert (numbers([other]), engine.complete(other)) == ([9], [])
    resume(engine)
    (first,) = engine.claim()
    (second,) = engine.complete(first)
    assert ([data_of(first)["n"], data_of(second)["n"]], engine.complete(second)) == ([1, 2], [])


def test_the_start_timeout_counts_from_the_resume(engine):
    engine.register(function(timeouts={"start": "1m"}, concurrency=[{"limit": 1}]))
    send(engine, 1)
    pause(engine)
    send(engine, 2)
    engine.pass_time(hours=1)
    assert (engine.claim(), Run.objects.open().count(), Wait.objects.count()) == ([], 2, 0)
    resume(engine)
    assert numbers(engine.claim()) == [1]
    engine.pass_time(minutes=2)
    engine.route()
    assert "start timeout" in Run.objects.get(event__data__n=2).cancel_reason


def test_a_start_timeout_spares_a_run_that_is_resumed_but_not_yet_let_go(engine):
    engine.register(function(timeouts={"start": "1m"}))
    send(engine, 1)
    pause(engine)
    engine.claim()
    engine.pass_time(hours=1)
    resume(engine)
    assert numbers(engine.claim()) == [1]


def test_a_run_asked_to_start_later_still_waits_for_its_time(engine):
    engine.register(function())
    pause(engine)
    engine.send(ts=int(time.time() + 3600) * 1000)
    engine.route()
    resume(engine)
    assert engine.claim() == []
    engine.pass_time(hours=2)
    assert len(engine.claim()) == 1


def test_held_runs_leave_the_dispatcher_idle(engine):
    engine.register(function())
    pause(engine)
    send(engine, 1, 2)
    assert engine.rounds.play([], 10, True).next_due == math.inf


def test_engines_agree_and_move_a_backlog_a_batch_at_a_time_oldest_first(engine, monkeypatch):
    monkeypatch.setattr(holding, "JOBS_PER_ROUND", 2)
    other = Engine(engine.environment)
    engine.register(function())
    send(engine, 1, 2, 3, 4, 5)
    other.rounds.play([], 0, True)
    pause(engine)
    assert engine.rounds.play([], 0, True).next_due < math.inf
    assert states().count("held") == 2
    assert (other.rounds.play([], 10, False).calls, states()) == ([], ["held"] * 5)
    resume(engine)
    assert [numbers(one.rounds.play([], 10, True).calls) for one in (engine, other, engine)] == [[1, 2], [3, 4], [5]]


def test_no_run_is_lost_or_started_twice_while_engines_race_with_pauses(engine):
    engine.register(function(concurrency=[{"limit": 3}], timeouts={"start": "1h"}))

    def work(seed):
        own, chance, started = Engine(engine.environment), random.Random(seed), []
        try:
            for _ in range(25):
                chance.choice([pause, resume, resume])(own)
                send(own, seed)
                calls = own.rounds.play([], 2, True).calls
                own.rounds.play([own.answered(call, "done", 200) for call in calls], 0, False)
                started += calls
        finally:
            connection.close()
        return started

    with ThreadPoolExecutor(3) as pool:
        started = [call for calls in pool.map(work, range(3)) for call in calls]
    resume(engine)
    calls = engine.claim()
    while calls:
        started += calls
        calls = engine.complete(*calls)
    assert len({call.run_id for call in started}) == len(started) == 75
    assert (Run.objects.filter(status="completed").count(), Gate.objects.count(), states()) == (75, 0, [])
