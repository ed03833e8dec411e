from datetime import timedelta

import msgspec
import pytest

from access.models import Environment
from engine.dispatch.checkpoints import Checkpoint, save_checkpoints
from engine.protocol.replies import Operation
from runs.actions.many import cancel_runs
from runs.models import Run
from tests.support.engine import ERROR, errored, ran, sent, sleep, wait


@pytest.fixture
def call(engine):
    return engine.start(sdk="js:v4.24.0")


def checkpoint_of(call, *steps):
    operations = msgspec.json.decode(msgspec.json.encode(steps), type=list[Operation])
    return Checkpoint(call.function.environment_id, call.run_id, int(sent(call)["ctx"]["qi_id"]), operations)


def post(call, *steps):
    (refusal,) = save_checkpoints([checkpoint_of(call, *steps)])
    return refusal.status if refusal else 200


def test_checkpointed_steps_are_saved_in_order_and_a_repeat_changes_nothing(engine, call):
    assert post(call, ran("b", 1)) == post(call, ran("b", "again"), ran("a", 2)) == 200
    (call,) = engine.answer(call, [ran("c", 3)])
    assert list(sent(call)["steps"].items()) == [("b", {"data": 1}), ("a", {"data": 2}), ("c", {"data": 3})]


def test_a_checkpoint_whose_reply_was_lost_costs_no_attempt(engine, call):
    post(call, ran("a"))
    (call,) = engine.answer(call, [ran("a")])
    assert (sent(call)["ctx"]["attempt"], engine.attempts(call)) == (0, [("a", 1, "completed")])


def test_a_checkpoint_and_its_repeat_in_one_commit(engine, call):
    assert save_checkpoints([checkpoint_of(call, ran("a"))] * 2) == [None, None]
    assert engine.attempts(call) == [("a", 1, "completed")]


def test_the_answer_covers_only_the_time_after_the_last_checkpoint(engine, call):
    post(call, ran("a"))
    engine.answer(call, [ran("b"), {"id": "end", "op": "RunComplete", "data": 7}])
    run = engine.run(call)
    a, b = run.attempts.order_by("position")
    assert (run.status, run.output) == ("completed", "7")
    assert a.ended_at <= b.started_at
    assert run.active_ms <= run.duration_ms


def test_buffered_steps_keep_their_own_lengths_whatever_the_clock_of_the_app(engine, call):
    engine.pass_time(seconds=10)
    post(call, {**ran("a"), "timing": {"a": 5e9, "b": 2e9}}, {**ran("b"), "timing": {"a": 8e9, "b": 1e9}})
    a, b = engine.run(call).attempts.order_by("position")
    assert (a.duration_ms, b.started_at - a.ended_at, b.duration_ms) == (2000, timedelta(seconds=1), 1000)


def test_a_saved_step_survives_a_lost_call_which_can_then_save_no_more(engine, call):
    post(call, ran("a", 1))
    engine.rounds.extend_leases([call], timedelta(0))
    (again,) = engine.claim()
    assert sent(again)["steps"] == {"a": {"data": 1}}
    assert (post(call, ran("b")), post(again, ran("b"))) == (409, 200)
    assert engine.answer(again, [sleep("nap", "1h")]) == []
    assert engine.run(call).attempts.filter(status="running").count() == 0


def test_a_checkpoint_after_a_retry_gives_the_next_step_all_its_attempts(engine, call):
    (call,) = engine.answer(call, [errored("a")])
    post(call, ran("a"))
    (call,) = engine.answer(call, [errored("b")])
    assert engine.attempts(call) == [("a", 1, "failed"), ("a", 2, "completed"), ("b", 1, "failed"), ("b", 2, "running")]


def test_a_wait_listens_from_the_last_checkpoint(engine, call):
    engine.send("ok", {"n": "too early"})
    post(call, ran("a"))
    engine.send("ok", {"n": "between"})
    engine.route()
    (call,) = engine.answer(call, [wait("ok", "ok")])
    assert sent(call)["steps"]["ok"]["data"] == {"n": "between"}


@pytest.mark.parametrize("config", [{}, {"concurrency": 1}])
def test_a_cancelled_run_refuses_checkpoints_and_the_answer_that_follows(engine, config):
    call = engine.start(sdk="js:v4.24.0", **config)
    cancel_runs(Run.objects.all(), "Enough.")
    assert post(call, ran("a")) == 409
    assert engine.fail(call, {**ERROR, "name": "StaleDispatchError"}).status == "cancelled"


def test_another_environment_cannot_checkpoint(engine, call):
    checkpoint = checkpoint_of(call, ran("a"))
    checkpoint.environment_id = Environment.objects.create(name="other").id
    assert save_checkpoints([checkpoint])[0].status == 409


def test_a_checkpoint_past_a_limit_saves_nothing_and_the_answer_fails_the_run(engine, call):
    steps = [ran("a"), ran("b", "x" * 4 * 2**20)]
    assert (post(call, *steps), engine.attempts(call)) == (413, [])
    engine.answer(call, steps)
    assert (engine.run(call).failed_step, engine.run(call).error_type) == ("b", "OutputTooLarge")


def test_an_app_that_is_not_expected_to_checkpoint_is_told_to_answer_instead(engine):
    assert post(engine.start(), ran("a")) == 400
