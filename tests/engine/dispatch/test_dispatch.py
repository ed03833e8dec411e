import json
from datetime import timedelta

import pytest
from django.db import connection, transaction

from db.queries import run_sql
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.rounds import Rounds
from engine.limits import MAX_LOST_ATTEMPTS, MAX_STEPS
from engine.loops import plan_for_queues
from engine.models import Job, Wait
from events.actions import send_events
from events.parsing import parse_events
from runs.actions.many import cancel_runs
from runs.models import Run
from tests.support.engine import ERROR, Engine, errored, function, planned, ran, sent, sleep, wait


def test_a_run_of_plain_steps_keeps_its_job_and_lease(engine):
    first = engine.start()
    (second,) = engine.answer(first, [ran("a", 1)])
    (third,) = engine.answer(second, [ran("b", {"x": None})])
    assert first.generation == third.generation
    assert sent(third)["steps"] == {"a": {"data": 1}, "b": {"data": {"x": None}}}
    assert (sent(first)["version"], sent(third)["version"]) == (-1, 2)
    assert engine.finish(third).status == "completed"
    assert not Job.objects.exists()


def test_parallel_steps_that_end_together_yield_one_discovery(engine):
    a, b = engine.answer(engine.start(), [planned("a"), planned("b")])
    assert (a.url.query["stepId"], sent(a)["ctx"]["disable_immediate_execution"]) == ("a", True)
    engine.rounds.play([engine.answered(b, [ran("b")]), engine.answered(a, [ran("a")])], 0, False)
    (discovery,) = engine.claim()
    assert sent(discovery)["ctx"]["stack"]["stack"] == ["b", "a"]
    assert sent(discovery)["ctx"]["disable_immediate_execution"] is False


def test_a_race_goes_on_at_once_and_does_not_queue_its_loser_again(engine):
    race = [planned(step, parallelMode="race") for step in "ab"]
    a, b = engine.answer(engine.start(), race)
    (discovery,) = engine.answer(a, [ran("a")])
    assert sent(discovery)["ctx"]["disable_immediate_execution"] is True
    assert engine.answer(b, [ran("b")]) == []  # one discovery at a time
    (again,) = engine.answer(discovery, race[1:])
    assert list(sent(again)["steps"]) == ["a", "b"]


def test_the_status_of_a_run_with_several_open_steps(engine):
    (call,) = engine.answer(engine.start(), [planned("a"), sleep("nap", "1h"), wait("ok", "ok")])
    assert engine.run(call).status == "running"
    engine.answer(call, [errored("a")], retry_after="60")
    assert engine.run(call).status == "retrying"
    Job.objects.filter(step_key="a").update(rank=engine.run(call).queued_at)
    engine.answer(*engine.claim(), [ran("a")])
    assert engine.run(call).status == "waiting"
    engine.send("ok")
    assert engine.claim() == []
    assert engine.run(call).status == "sleeping"


def test_steps_side_by_side_count_once_in_active_time(engine):
    calls = engine.answer(engine.start(), [planned(step) for step in "abcdefgh"])
    engine.rounds.play([engine.answered(call, [ran(call.step_key)]) for call in calls], 0, False)
    run = engine.finish(*engine.claim())
    assert 0 < run.active_ms <= run.duration_ms


def test_a_late_answer_does_not_change_a_cancelled_run(engine):
    (call,) = engine.answer(engine.start(), [planned("a"), wait("ok", "ok")])
    cancel_runs(Run.objects.all(), "Enough.")
    assert engine.answer(call, [ran("a")]) == []
    assert engine.run(call).status == "cancelled"
    assert engine.attempts(call) == [("a", 1, "cancelled"), ("ok", 1, "cancelled")]
    assert not Job.objects.exists()
    assert not Wait.objects.exists()


def expire(engine, call):
    engine.rounds.extend_leases([call], timedelta(0))
    Rounds(RetryPolicy(None, lambda: 0)).play([], 1, True)  # another engine's sweep


def test_an_expired_lease_is_a_lost_attempt_that_spends_no_retry(engine):
    (lost,) = engine.answer(engine.start(retries=0), [planned("a")])
    expire(engine, lost)
    (again,) = engine.claim()
    assert sent(again)["ctx"]["attempt"] == 0
    assert engine.answer(lost, [ran("a", "stale")]) == []
    (discovery,) = engine.answer(again, [ran("a", "fresh")])
    assert sent(discovery)["steps"] == {"a": {"data": "fresh"}}
    assert engine.attempts(lost) == [("a", 1, "failed"), ("a", 2, "completed")]


def test_a_renewed_lease_is_not_taken_over(engine):
    call = engine.start()
    engine.rounds.extend_leases([call], timedelta(0))
    engine.rounds.extend_leases([call])
    assert engine.rounds.play([], 1, True).calls == []
    assert engine.finish(call).status == "completed"


def test_a_call_that_is_always_lost_fails_its_run_in_the_end(engine):
    call = engine.start()
    for _ in range(MAX_LOST_ATTEMPTS - 1):
        expire(engine, call)
        (call,) = engine.claim()
    expire(engine, call)
    assert (engine.run(call).status, engine.run(call).error_type) == ("failed", "AttemptLost")


def test_an_answer_saved_twice_runs_no_step_twice(engine):
    """As happens when the connection drops while the commit is on its way."""
    answered = engine.answered(engine.start(), [ran("a", 1)])
    engine.rounds.play([answered], 0, False)
    answered[0].state = None
    (call,) = engine.rounds.play([answered], 0, False).calls
    assert sent(call)["steps"] == {"a": {"data": 1}}
    assert engine.attempts(call) == [("a", 1, "completed")]


def test_an_answer_that_cannot_be_saved_fails_only_its_own_run(engine):
    engine.register(function())
    engine.send(), engine.send()
    good, bad = engine.claim()
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE runs_attempt ADD CONSTRAINT fussy CHECK (name <> 'poison')")
        try:
            answers = [engine.answered(good, [ran("a")]), engine.answered(bad, [ran("poison")])]
            (call,) = engine.rounds.play(answers, 0, False).calls
        finally:
            cursor.execute("ALTER TABLE runs_attempt DROP CONSTRAINT fussy")
    assert engine.finish(call).id == good.run_id
    assert (engine.run(bad).status, engine.run(bad).error_type) == ("failed", "AnswerNotSaved")


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"<html>Bad gateway</html>", 502, "HTTP 502: <html>Bad gateway</html>"),
        (b"\xff\x00", 500, "HTTP 500"),
        (b'{"message": "Unauthorized"}', 401, "signing key"),
        (b"[{", 206, "not valid JSON"),
        (b'[{"id": "a"}]', 206, "`op`"),
        (b"[]", 206, "nor named a new one"),
        (b'[{"id": "a", "op": "Teleport"}]', 206, "Teleport"),
    ],
)
def test_a_bad_answer_costs_one_attempt_and_names_its_cause(engine, body, status, cause):
    (call,) = engine.answer(engine.start(), body, status)
    run = engine.finish(call)
    assert run.status == "completed"
    assert cause in run.attempts.get(number=1).error_message


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (sleep("s", "soon"), "soon"),
        (sleep("s", "400d"), "366 days"),
        (wait("s", "ok", "event.data. =="), "invalid"),
        (wait("s", ""), "name"),
    ],
)
def test_an_invalid_pause_fails_the_run_at_that_step(engine, step, cause):
    call = engine.start()
    assert engine.answer(call, [planned("other"), step]) == []
    run = engine.run(call)
    assert (run.status, run.failed_step) == ("failed", "s")
    assert cause in run.error_message
    assert not Job.objects.exists()


def test_too_many_steps_fail_the_run(engine):
    call = engine.start()
    assert engine.answer(call, [sleep(f"s{n}", "1h") for n in range(MAX_STEPS + 1)]) == []
    assert engine.run(call).error_type == "TooManySteps"


def test_too_much_state_fails_the_run(engine, monkeypatch):
    monkeypatch.setattr("engine.dispatch.results.MAX_STATE_BYTES", 100)
    (call,) = engine.answer(engine.start(), [ran("a", "x" * 60)])
    assert engine.answer(call, [ran("b", "x" * 60)]) == []
    assert engine.run(call).error_type == "StateTooLarge"


@pytest.mark.parametrize(
    ("thrown", "name", "message"),
    [("boom", "Error", "boom"), (None, "Error", ""), ({"message": 7, "stack": None}, "Error", "7")],
)
def test_whatever_was_thrown_reaches_the_sdk_as_an_error(engine, thrown, name, message):
    (call,) = engine.answer(engine.start(retries=0), [errored("a", thrown)])
    assert sent(call)["steps"] == {"a": {"error": {"name": name, "message": message}}}


def test_nul_and_half_an_emoji_in_names_and_errors_are_stored(engine):
    error = {**ERROR, "message": "a\0b\ud83d"}
    (call,) = engine.answer(engine.start(retries=0), [{**errored("a", error), "displayName": "n\0\ud83d"}])
    run = engine.fail(call, error)
    assert (run.failed_step, run.error_message) == ("n\ufffd\ufffd", "a\ufffdb\ufffd")
    assert json.loads(run.error) == error


def test_a_job_that_cannot_be_handled_fails_only_its_own_run(engine):
    broken = engine.start()
    engine.answer(broken, [sleep("nap", "1h")])
    Job.objects.update(action="call", attempt_key="no such step")
    engine.pass_time(hours=1)
    engine.send()
    assert engine.finish(*engine.claim()).status == "completed"
    assert engine.run(broken).error_type == "EngineError"


def test_an_engine_that_is_stopping_saves_a_step_and_leaves_the_next_call_to_another(engine):
    call = engine.start(concurrency=1)
    engine.rounds.is_stopping = True
    assert engine.rounds.play([engine.answered(call, [ran("a", 1)])], 10, True).calls == []
    assert engine.rounds.play([], 10, True).calls == []
    assert sent(*Engine(engine.environment).claim())["steps"] == {"a": {"data": 1}}


def test_a_run_in_progress_follows_its_app_to_a_new_url(engine):
    call = engine.start()
    moved = function()
    moved["steps"]["step"]["runtime"]["url"] = "http://127.0.0.1:2/new"
    engine.register(moved)
    (call,) = engine.answer(call, [ran("a")])
    assert str(call.url) == "http://127.0.0.1:2/new?stepId=step"


def test_a_claim_reads_only_the_head_of_a_queue_that_was_empty_when_it_was_planned(engine):
    def queue_runs():
        send_events(parse_events(json.dumps([{"name": "go"}] * 1000).encode(), engine.environment.id, "event_api"))
        engine.route()

    engine.register(function())
    queue_runs()
    run_sql("ANALYZE engine_job")
    Job.objects.all().delete()
    run_sql("VACUUM (TRUNCATE false) engine_job")
    queue_runs()
    plan_for_queues()
    with transaction.atomic():
        count = "SELECT idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'engine_job'"
        ((before,),) = run_sql(count)
        assert len(engine.rounds.play([], 5, True).calls) == 5
        assert run_sql(count)[0][0] - before < 100
    connection.pool.drain()  # or another test would get this connection's settings
