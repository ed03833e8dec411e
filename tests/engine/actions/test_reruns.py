"""Which results a rerun keeps. The test plays the app, and so chooses the order in which steps end."""

from events.models import Event
from runs.actions.many import JUST_REPLAYED, NO_FAILED_STEP, replay_runs
from runs.models import Attempt, Run
from tests.support.engine import ERROR, errored, planned, ran, sent

OTHER_ERROR = {"name": "KeyError", "message": "sku"}


def rerun(engine, run):
    """The first call of its rerun."""
    replay_runs(Run.objects.filter(id=run.id), from_failed_step=True).only()
    (call,) = engine.claim()
    return call


def through(engine, call, *steps):
    for step in steps:
        (call,) = engine.answer(call, [step])
    return call


def test_the_steps_before_the_failed_one_are_kept_exactly_and_in_order(engine):
    call = through(engine, engine.start(retries=0), ran("z", 1234567890123456789), ran("a"), errored("email"))
    call = rerun(engine, engine.fail(call))
    assert b'"steps":{"z":{"data":1234567890123456789},"a":{"data":null}}' in call.body
    assert sent(call)["ctx"]["stack"] == {"stack": ["z", "a"], "current": 2}
    run = engine.finish(through(engine, call, ran("email")))
    assert list(run.attempts.order_by("position").values_list("name", "position", "kept_from")) == [
        ("z", 0, run.replay_of_id),
        ("a", 1, run.replay_of_id),
        ("email", 2, None),
    ]


def test_siblings_that_completed_are_kept_and_all_that_failed_run_again(engine):
    a, b, c, d = engine.answer(engine.start(retries=0), [planned(key) for key in "abcd"])
    engine.answer(a, [errored("a", OTHER_ERROR)])
    engine.answer(b, [ran("b")])
    engine.answer(c, [errored("c")])
    run = engine.fail(*engine.answer(d, [ran("d")]))
    assert run.failed_step == "c"
    call = rerun(engine, run)
    assert list(sent(call)["steps"]) == ["b", "d"]
    assert list(engine.run(call).attempts.order_by("position").values_list("position", flat=True)) == [0, 1]


def test_a_step_found_by_a_call_that_did_not_know_of_the_failure_is_kept(engine):
    a, b = engine.answer(engine.start(retries=0), [planned(key, parallelMode="race") for key in "ab"])
    (discovery,) = engine.answer(a, [ran("a")])
    engine.answer(b, [errored("b")])
    again, after_a = engine.answer(discovery, [planned("after-a")])
    engine.answer(after_a, [ran("after-a")])
    assert list(sent(rerun(engine, engine.fail(again)))["steps"]) == ["a", "after-a"]


def test_what_the_code_did_on_catching_the_failure_is_not_kept(engine):
    call = through(engine, engine.start(retries=0), ran("reserve"), errored("charge"), ran("apologise"))
    assert list(sent(rerun(engine, engine.fail(call)))["steps"]) == ["reserve"]


def test_an_error_that_was_caught_is_kept_as_that_error(engine):
    call = through(engine, engine.start(retries=0), errored("lookup", OTHER_ERROR), errored("email"))
    assert sent(rerun(engine, engine.fail(call)))["steps"] == {"lookup": {"error": OTHER_ERROR}}


def test_a_failure_that_names_no_step_keeps_every_result(engine):
    call = through(engine, engine.start(retries=0), ran("charge"), errored("lookup", OTHER_ERROR))
    run = engine.fail(call)
    assert run.failed_step is None
    assert list(sent(rerun(engine, run))["steps"]) == ["charge", "lookup"]


def test_a_step_whose_error_is_raised_again_in_other_words_runs_again(engine):
    call = through(engine, engine.start(retries=0), ran("reserve"), errored("charge"))
    run = engine.fail(call, {"name": "PaymentError", "message": f"Could not pay: {ERROR['message']}."})
    assert run.failed_step is None
    assert list(sent(rerun(engine, run))["steps"]) == ["reserve"]


def test_a_cancelled_run_keeps_what_completed(client, engine):
    a, b, _ = engine.answer(through(engine, engine.start(retries=0), ran("first")), [planned(key) for key in "abc"])
    engine.answer(a, [ran("a")])
    engine.answer(b, [errored("b")])
    client.post(f"/api/runs/{a.run_id}/cancel")
    assert list(sent(rerun(engine, engine.run(a)))["steps"]) == ["first", "a"]


def test_a_rerun_of_a_rerun_names_the_run_in_which_each_step_executed(engine):
    first = engine.fail(through(engine, engine.start(retries=0), ran("a"), errored("b")))
    second = engine.fail(through(engine, rerun(engine, first), ran("b"), errored("c")))
    kept = Attempt.objects.filter(run=rerun(engine, second).run_id)
    assert dict(kept.values_list("name", "kept_from")) == {"a": first.id, "b": second.id}


def test_a_completed_run_has_no_failed_step(engine):
    run = engine.finish(engine.start())
    assert replay_runs(Run.objects.all(), from_failed_step=True).skipped == {run.id: NO_FAILED_STEP}


def test_of_two_runs_of_one_chain_only_the_later_is_replayed(engine):
    first = engine.fail(engine.start())
    second = engine.fail(rerun(engine, first))
    result = replay_runs(Run.objects.all())
    assert (list(result.done), result.skipped) == ([second.id], {first.id: JUST_REPLAYED})


def test_a_run_whose_event_has_gone_is_skipped(engine):
    run = engine.fail(engine.start())
    Event.objects.all().delete()
    assert "no longer stored" in replay_runs(Run.objects.all()).skipped[run.id]
