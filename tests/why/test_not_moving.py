import re
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from engine.dispatch.retries import RetryPolicy
from engine.dispatch.rounds import Rounds
from engine.protocol.errors import Error
from engine.protocol.replies import Failure
from engine.why import limits
from runs.models import Function, Heartbeat, Run
from tests.support.engine import errored, function, sleep

BY_USER = {"limit": 1, "key": "event.data.user"}


def queue(engine, *payloads, name="go"):
    events = [engine.send(name, {"n": n, **payload}) for n, payload in enumerate(payloads)]
    engine.claim()
    return [Run.objects.get(event=event).id for event in events]


def holders(found):
    return [link["href"].split("/")[-2] for link in found["evidence"] if link["label"].startswith("Held by")]


def test_a_blocked_run_names_its_key_its_place_and_the_holder(engine, why, attention, monkeypatch):
    engine.register(function(concurrency=[BY_USER]))
    ada, bob, second, third, keyless, after_keyless = queue(
        engine, {"user": "ada"}, {"user": "bob"}, {"user": "ada"}, {"user": "ada"}, {}, {}
    )
    (found,) = why(third)
    assert (
        found["sentence"]
        == 'It is 2nd in line for a slot: the concurrency limit of 1 for event.data.user = "ada" is full.'
    )
    assert (holders(found), found["needs_attention"]) == ([ada], False)
    assert why(second)[0]["sentence"].startswith("It is next in line")
    assert "for events with no event.data.user is full" in why(after_keyless)[0]["sentence"]
    assert (why(ada), why(bob), why(keyless), attention()) == ([], [], [], {})

    engine.pass_time(minutes=11)
    assert why(third)[0]["needs_attention"]
    assert attention()["concurrency"].startswith("Runs of work have waited over 10m for a slot")

    monkeypatch.setattr(limits, "MOST_COUNTED", 1)
    assert why(third)[0]["sentence"].startswith("It is in line behind 1+ others for a slot")


def test_the_place_at_a_shared_limit_counts_the_other_functions_and_foretells_the_order(engine, why):
    shared = [{"limit": 5, "key": "'mailer'", "scope": "env"}, {"limit": 1, "key": "'mailer'", "scope": "env"}]
    engine.register(function(concurrency=shared), function("other", on="also", concurrency=shared))
    engine.send()
    (call,) = engine.claim()
    waiting = queue(engine, {}, {}, {}, name="also") + queue(engine, {}, {})
    found = {run_id: why(run_id)[0] for run_id in waiting}
    assert 'limit of 1 for "mailer", shared across the environment, is full' in found[waiting[0]]["sentence"]
    assert holders(found[waiting[0]]) == [call.run_id]
    for place in ("next", "about 2nd", "about 3rd", "about 4th", "about 5th"):
        (call,) = engine.complete(call)
        assert found[call.run_id]["sentence"].startswith(f"It is {place} in line")


def test_a_sleeping_run_is_named_as_the_holder_of_a_limit_on_open_runs(engine, why):
    call = engine.start(runConcurrency=[{"limit": 1}])
    engine.answer(call, [sleep("nap", "1h")])
    (found,) = why(queue(engine, {})[0])
    assert found["sentence"].endswith("the concurrency limit of 1 open run is full.")
    assert holders(found) == [call.run_id]
    assert why(call.run_id)[0]["sentence"].startswith("nap sleeps until")


def test_a_throttled_run_says_when_its_turn_comes(engine, why):
    engine.register(function(throttle={"limit": 1, "period": "1h", "key": "event.data.user"}))
    began_at = timezone.now()
    *_, last = queue(engine, *[{"user": 7}] * 3)
    pattern = (
        "It is 2nd in line under the throttle of 1 in 1h for event.data.user = 7, and its turn comes at about (.*) UTC."
    )
    turn_at = datetime.fromisoformat(re.fullmatch(pattern, why(last)[0]["sentence"])[1]).replace(tzinfo=UTC)
    assert began_at <= turn_at - timedelta(hours=2, milliseconds=-1) <= timezone.now()


def test_a_paused_function_offers_to_resume(engine, client, why, attention):
    engine.register(function())
    client.post("/api/functions/work/pause")
    assert attention() == {}
    first, _ = queue(engine, {}, {})
    (found,) = why(first)
    assert found["sentence"] == "Its function is paused, so it waits until that is resumed."
    assert attention() == {"paused": "The function work is paused, and 2 runs wait until it is resumed."}
    assert client.get("/api/functions/work/why").json()["why"] == attention()["paused"]
    assert (
        f'action="/env/dev/functions/{Function.objects.get().id}/resume/"' in client.get(f"/env/dev/runs/{first}/").text
    )
    assert client.post(found["fixes"][0]["post"]).status_code == 200
    engine.rounds.play([], 0, True)
    assert len(engine.claim()) == 2


def test_a_retry_says_when_and_an_unreachable_app_says_why(engine, why, attention):
    engine.register(function())
    engine.rounds = Rounds(RetryPolicy(timedelta(hours=1), lambda: 0))
    for n in range(3):
        engine.send(data={"n": n})
    declined, *cut_off = engine.claim()
    engine.answer(declined, [errored("charge")])
    assert why(declined.run_id)[0]["sentence"].startswith("Attempt 1 of charge failed, and the next is due at 20")
    assert attention() == {}
    failure = Failure(Error.of("AppUnreachable", "Connection refused."))
    engine.rounds.play([(call, call.answer(failure, call.clock.now())) for call in cut_off], 0, False)
    (found,) = why(cut_off[0].run_id)
    assert found["sentence"].startswith("The app shop cannot be reached (Connection refused), and attempt 2 is due at")
    assert attention()["app_unreachable"].startswith("2 runs wait to retry because the app shop could not be reached")


def test_due_work_waits_for_a_busy_engine_or_for_a_dead_one(engine, why, attention):
    asleep = engine.start()
    engine.answer(asleep, [sleep("nap", "1h")])
    Heartbeat.objects.all().delete()
    assert [found["kind"] for found in why(asleep.run_id)] == ["sleeping", "no_engine"]
    assert attention() == {}

    *_, last = [engine.send(data={"n": n}) for n in range(3)]
    engine.pass_time(minutes=1)
    assert list(attention()) == ["no_engine"]
    engine.route()
    run_id = Run.objects.get(event=last).id
    assert why(run_id)[0]["sentence"] == "No engine is running, so this run cannot move until one is started."
    assert list(attention()) == ["no_engine"]
    Heartbeat.beat("engine")
    assert "is 3rd in line for the engine" in why(run_id)[0]["sentence"]
