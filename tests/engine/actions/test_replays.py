"""What a replay is given, and which limits it meets."""

from runs.actions.many import replay_runs
from runs.models import Run
from tests.support.engine import data_of, function, invoke, ran, sent


def test_a_cron_run_is_replayed_with_its_own_tick(engine):
    engine.register(function(triggers=[{"cron": "0 0 * * *"}]))
    engine.pass_time(days=1)
    (first,) = engine.claim()
    engine.fail(*engine.answer(first, [ran("a")]))
    replay_runs(Run.objects.all()).only()
    (again,) = engine.claim()
    assert (sent(again)["events"], sent(again)["steps"]) == (sent(first)["events"], {})


def test_an_invoked_run_is_replayed_with_its_own_payload(engine):
    engine.register(function(), function("child", on="never"))
    engine.send()
    (child,) = engine.answer(*engine.claim(), [invoke("ask", "shop-child", {"n": 1})])
    engine.fail(child)
    replay_runs(Run.objects.filter(id=child.run_id)).only()
    (again,) = engine.claim()
    assert (again.function.slug, sent(again)["events"]) == ("shop-child", sent(child)["events"])


def test_replays_wait_for_concurrency_and_throttle_in_the_order_of_their_runs(engine):
    engine.register(function())
    for number in range(3):
        engine.send(data={"n": number})
        engine.fail(*engine.claim())
    engine.register(function(concurrency=[{"limit": 1}], throttle={"limit": 2, "period": "1h"}))
    assert len(replay_runs(Run.objects.all()).done) == 3
    (first,) = engine.claim()
    (second,) = engine.complete(first)
    assert engine.complete(second) == []
    engine.pass_time(hours=1)
    assert [data_of(call)["n"] for call in (first, second, *engine.claim())] == [0, 1, 2]
