"""A step that simply succeeded is saved in one statement, unless anything has changed under it."""

from datetime import timedelta

import pytest

from access.keys import forget_keyring, keyring
from engine.models import Job
from runs.actions.many import cancel_runs
from runs.models import Attempt, Run
from tests.support.engine import Engine, function, ran, sent
from tests.support.shortcuts import open_shortcut


@pytest.fixture
def save(engine):
    """Whether the one statement did, and the calls that follow either way."""
    with open_shortcut() as (shortcut, run):

        def save(*calls, data=1):
            answered = [engine.answered(call, [ran("a", data)]) for call in calls]
            forget_keyring(), keyring()
            plain = run(engine.rounds.play_plain_steps(answered, shortcut))
            return (True, plain) if plain else (False, engine.rounds.play(answered, 0, False).calls)

        yield save


def start_two(engine):
    engine.register(function())
    engine.send(), engine.send()
    return engine.claim()


def test_plain_steps_are_saved_and_their_runs_go_on(engine, save):
    was_plain, calls = save(*start_two(engine))
    assert was_plain
    assert [sent(call)["steps"] for call in calls] == [{"a": {"data": 1}}] * 2
    assert [engine.attempts(call) for call in calls] == [[("a", 1, "completed")]] * 2
    assert [engine.finish(call).status for call in calls] == ["completed"] * 2


def test_a_run_that_was_cancelled_meanwhile_gets_no_step_and_holds_up_no_other(engine, save):
    cancelled, other = start_two(engine)
    cancel_runs(Run.objects.filter(id=cancelled.run_id), "Enough.")
    _, (call,) = save(cancelled, other)
    assert list(Attempt.objects.values_list("run_id", flat=True)) == [call.run_id] == [other.run_id]


def test_a_cancelled_run_that_holds_a_slot_gives_it_back(engine, save):
    call = engine.start(concurrency=[{"limit": 1}])
    cancel_runs(Run.objects.all(), "Enough.")
    assert save(call) == (False, [])
    assert not Attempt.objects.exists()
    assert not Job.objects.exists()


def test_an_answer_whose_lease_another_engine_has_taken_is_void(engine, save):
    stale = engine.start()
    engine.rounds.extend_leases([stale], timedelta(0))
    (taken,) = Engine(engine.environment).claim()
    assert save(stale) == (False, [])
    assert not Attempt.objects.filter(step_key="a").exists()
    assert Job.objects.get().generation == taken.generation


def test_the_next_call_goes_by_a_function_that_has_changed_meanwhile(engine, save):
    first = engine.start(retries=1)
    engine.register(function(retries=7))
    _, (call,) = save(first)
    assert sent(call)["ctx"]["max_attempts"] == sent(first)["ctx"]["max_attempts"] + 6
    assert engine.attempts(call) == [("a", 1, "completed")]


def test_a_step_with_tokens_is_totalled_and_keeps_its_state(engine, save):
    first = engine.start()
    state = first.state
    _, (call,) = save(first, data={"usage": {"input_tokens": 5}})
    assert engine.run(call).input_tokens == 5
    assert call.state is state


def test_plain_steps_do_not_keep_a_queue_waiting(engine, save):
    engine.register(function())
    engine.send(), engine.send()
    engine.route()
    (call,) = engine.rounds.play([], 1, True).calls
    assert save(call)[0] is False
