import pytest

from access.models import Environment
from engine.models import Job, Wait
from runs.actions.many import cancel_runs, replay_runs
from runs.models import Run
from tests.support.engine import ERROR, Engine, data_of, function, invoke, sent


def call_child(engine, timeout=None, **config):
    """The parent's first call, and the calls that follow its invocation."""
    engine.register(function(), function("child", on="child", **config))
    engine.send()
    (parent,) = engine.claim()
    return parent, engine.answer(parent, [invoke("i", "shop-child", {"id": 2**63 - 1}, timeout)])


def result(calls):
    (call,) = [call for call in calls if call.function.slug == "shop-work"]
    return sent(call)["steps"]["i"]


def test_the_parent_waits_for_its_child_and_is_linked_to_it(engine, client):
    parent, (child,) = call_child(engine)
    assert data_of(child)["id"] == 2**63 - 1
    assert engine.run(child).parent_id == parent.run_id
    assert "waits for the function shop-child" in client.get(f"/api/runs/{parent.run_id}").json()["why"]
    assert child.run_id in client.get(f"/env/dev/runs/{parent.run_id}/?step=i").text
    assert result(engine.answer(child, b'{"id":9223372036854775807}', 200)) == {"data": {"id": 2**63 - 1}}


def test_the_parent_gets_the_error_of_a_child_that_fails_and_nothing_from_its_replay(engine):
    parent, (child,) = call_child(engine)
    assert result(calls := engine.answer(child, ERROR, 500, x_inngest_no_retry="true")) == {"error": ERROR}
    assert engine.fail(*calls).failed_step == "i"
    replay_runs(Run.objects.filter(id=child.run_id))
    assert engine.complete(*engine.claim()) == []
    assert engine.run(parent).status == "failed"


def test_half_an_emoji_in_the_error_of_a_child_reaches_the_parent(engine):
    _, (child,) = call_child(engine)
    calls = engine.answer(child, {"name": "Error", "message": "ab\ud83d"}, 500, x_inngest_no_retry="true")
    assert result(calls)["error"]["message"] == "ab\ufffd"


def test_the_parent_gets_an_error_if_its_child_is_cancelled(engine):
    _, (child,) = call_child(engine)
    cancel_runs(Run.objects.filter(id=child.run_id), "Enough.")
    assert result(engine.claim())["error"] == {
        "name": "InngestInvokeCancelledError",
        "message": "The invoked run was cancelled. Enough.",
    }


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"rateLimit": {"limit": 1, "period": "1h"}}, "rate limit"),
        ({"idempotency": "'same'"}, "idempotency key"),
        ({"singleton": {"mode": "skip"}}, "singleton key"),
    ],
)
def test_the_parent_gets_an_error_if_its_child_never_starts(engine, config, cause):
    call_child(engine, **config)
    _, calls = call_child(engine, **config)
    assert cause in result(calls)["error"]["message"]


def test_of_two_debounced_invocations_the_first_gets_an_error_and_the_second_the_result(engine):
    assert call_child(engine, debounce={"period": "10s"})[1] == []
    _, calls = call_child(engine, debounce={"period": "10s"})
    assert "took its place" in result(calls)["error"]["message"]
    engine.complete(*calls)
    engine.pass_time(seconds=11)
    assert result(engine.complete(*engine.claim())) == {"data": "done"}


def test_every_parent_of_a_batch_gets_its_result(engine):
    batch = {"batchEvents": {"maxSize": 2, "timeout": "1m"}}
    call_child(engine, **batch)
    _, (child,) = call_child(engine, **batch)
    assert [sent(call)["steps"] for call in engine.complete(child)] == [{"i": {"data": "done"}}] * 2


def test_a_listener_to_invocations_runs_beside_the_child_and_does_not_answer_for_it(engine):
    engine.register(function("audit", on="inngest/function.invoked", app="audit"), app="audit")
    audit, child = sorted(call_child(engine)[1], key=lambda call: call.function.slug)
    assert engine.complete(audit) == []
    assert result(engine.complete(child)) == {"data": "done"}


def test_a_timeout_gives_an_error_and_leaves_the_child_running(engine):
    _, (child,) = call_child(engine, timeout="10s")
    engine.pass_time(seconds=11)
    assert result(calls := engine.claim())["error"]["name"] == "InngestInvokeTimeoutError"
    assert engine.complete(child, *calls) == []
    assert (Job.objects.count(), Wait.objects.count()) == (0, 0)


def test_a_function_that_is_unknown_here_gives_an_error_at_once(engine):
    Engine(Environment.objects.create(name="other")).register(function("child"))
    calls = engine.answer(engine.start(), [invoke("i", "shop-child")])
    assert result(calls)["error"]["message"] == "No app has synced a function shop-child."


def test_data_that_is_not_an_object_fails_the_run_at_that_step(engine):
    call = engine.start()
    engine.answer(call, [invoke("i", "shop-work", [1])])
    assert (engine.run(call).failed_step, engine.run(call).error_type) == ("i", "InvalidStep")


def test_an_invocation_cannot_name_another_caller(engine):
    engine.register(function(), function("child", on="child"))
    engine.send()
    (parent,) = engine.claim()
    (child,) = engine.answer(parent, [invoke("a.b", "shop-child", {"_inngest": {"correlation_id": "other.step"}})])
    assert data_of(child)["_inngest"]["correlation_id"] == f"{parent.run_id}.a.b"
    assert list(sent(*engine.complete(child))["steps"]) == ["a.b"]
