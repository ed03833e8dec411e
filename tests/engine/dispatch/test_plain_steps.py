"""A step that simply succeeded is saved in one statement, unless anything has changed under it."""

from datetime import timedelta

import pytest

from engine.models import Job
from engine.sql import sql
from runs.actions.many import cancel_runs
from runs.models import Attempt, Run
from tests.support.engine import Engine, function, ran, sent, sleep


@pytest.fixture
def statements(monkeypatch):
    names, run = [], sql.run
    monkeypatch.setattr(sql, "run", lambda name, **parameters: names.append(name) or run(name, **parameters))
    return names


def save(engine, statements, *calls, data=1):
    statements.clear()
    return engine.rounds.play([engine.answered(call, [ran("a", data)]) for call in calls], 10, False).calls


def start_two(engine):
    engine.register(function())
    engine.send(), engine.send()
    return engine.claim()


def test_plain_steps_take_one_statement(engine, statements):
    calls = save(engine, statements, *start_two(engine))
    assert statements == ["add_plain_steps"]
    assert [sent(call)["steps"] for call in calls] == [{"a": {"data": 1}}] * 2
    assert [engine.attempts(call) for call in calls] == [[("a", 1, "completed")]] * 2


def test_a_run_that_was_cancelled_meanwhile_gets_no_step_and_holds_up_no_other(engine, statements):
    cancelled, other = start_two(engine)
    cancel_runs(Run.objects.filter(id=cancelled.run_id), "Enough.")
    (call,) = save(engine, statements, cancelled, other)
    assert statements[0] == "add_plain_steps"
    assert list(Attempt.objects.values_list("run_id", flat=True)) == [call.run_id] == [other.run_id]


def test_a_cancelled_run_that_holds_a_slot_gives_it_back(engine, statements):
    call = engine.start(concurrency=[{"limit": 1}])
    cancel_runs(Run.objects.all(), "Enough.")
    assert save(engine, statements, call) == []
    assert statements[0] == "add_plain_steps"
    assert not Attempt.objects.exists()
    assert not Job.objects.exists()


def test_an_answer_whose_lease_another_engine_has_taken_is_void(engine, statements):
    stale = engine.start()
    engine.rounds.extend_leases([stale], timedelta(0))
    (taken,) = Engine(engine.environment).claim()
    assert save(engine, statements, stale) == []
    assert statements[0] == "add_plain_steps"
    assert not Attempt.objects.filter(step_key="a").exists()
    assert Job.objects.get().generation == taken.generation


def test_the_next_call_goes_by_a_function_that_has_changed_meanwhile(engine, statements):
    first = engine.start(retries=1)
    engine.register(function(retries=7))
    (call,) = save(engine, statements, first)
    assert statements[0] == "add_plain_steps"
    assert sent(call)["ctx"]["max_attempts"] == sent(first)["ctx"]["max_attempts"] + 6
    assert engine.attempts(call) == [("a", 1, "completed")]


def test_a_step_with_tokens_is_totalled_and_keeps_its_state(engine, statements):
    (call,) = save(engine, statements, engine.start(), data={"usage": {"input_tokens": 5}})
    assert engine.run(call).input_tokens == 5
    assert "load_runs" not in statements


def test_plain_steps_do_not_keep_a_due_timer_waiting(engine, statements):
    sleeper, busy = start_two(engine)
    engine.rounds.play([engine.answered(sleeper, [sleep("nap", "1ms")])], 0, False)
    for number in range(200):
        calls = engine.rounds.play([engine.answered(busy, [ran(f"step {number}")])], 10, False).calls
        if len(calls) == 2:
            break
        (busy,) = calls
    assert {call.run_id for call in calls} == {sleeper.run_id, busy.run_id}
