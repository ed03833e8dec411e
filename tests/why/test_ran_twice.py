from access.audit import Actor
from engine.models import Bucket
from runs.bulk.lifecycle import launch
from runs.bulk.work import finish
from runs.models import Run
from runs.why import repeats
from tests.support.engine import function


def run_of(engine, data, name="go", **fields):
    event_id = engine.send(name, data, **fields)
    engine.route()
    return Run.objects.filter(event=event_id).earliest("function").id


def test_one_payload_sent_twice_shows_on_both_runs_their_events_and_in_one_line(engine, client, why, attention):
    engine.register(function(), function("also"))
    first = run_of(engine, {"order": 1})
    engine.pass_time(minutes=3)
    other, second = run_of(engine, {"order": 2}), run_of(engine, {"order": 1})
    engine.claim()
    (found,) = why(second)
    assert found["sentence"].startswith("The event go was sent with the same payload twice, 3m")
    assert found["sentence"].endswith(
        "with no event id; give the event an id, and a repeat within 24 hours will start nothing."
    )
    assert [why(run_id)[0]["evidence"][0]["href"] for run_id in (first, second)] == [
        f"/env/dev/runs/{one}/" for one in (second, first)
    ]
    assert why(other) == []
    event_id = Run.objects.get(id=second).event_id
    assert client.get(f"/api/events/{event_id}").json()["diagnoses"] == [found]
    assert found["sentence"] in client.get(f"/env/dev/events/{event_id}/").text
    run_of(engine, {"order": 2})
    (line,) = repeats.recent_repeats(engine.environment)
    assert " repeated another. For one of them, the event go" in line.sentence
    engine.pass_time(minutes=61)
    assert attention() == {}


def test_what_is_meant_to_repeat_raises_nothing(engine, client, why, attention):
    engine.register(function(), function("cron", triggers=[{"cron": "* * * * *"}]))
    for n in range(4):
        for data, fields in (({}, {}), (None, {}), ({"job": "sync"}, {}), ({"amount": 5}, {"id": f"payment-{n}"})):
            engine.send("go", data, **fields)
        client.post("/api/functions/work/invoke", {"a": 1}, "application/json")
        engine.claim()
        engine.pass_time(minutes=1)
        Bucket.objects.all().delete()  # the clock has not really moved, so each tick has the id of the last
    assert Run.objects.filter(function__key="cron").count() >= 3
    assert [found for run in Run.objects.all() for found in why(run.id)] == []
    assert attention() == {}


def test_a_timer_is_not_taken_for_a_mistake_when_traffic_hides_its_earlier_events(engine, why, attention, monkeypatch):
    monkeypatch.setattr(repeats, "_LATEST", 5)
    monkeypatch.setattr(repeats, "_NEIGHBOURS", 5)
    engine.register(function())
    for n in range(3):
        engine.pass_time(minutes=1)
        *_, last = [run_of(engine, data) for data in ({"n": n}, {"m": n}, {"job": "sync"})]
    engine.claim()
    assert (why(last)[0]["needs_attention"], attention()) == (False, {})


def test_sending_again_by_hand_is_explained_but_needs_no_attention(engine, client, why, attention):
    engine.register(function())
    run_id = run_of(engine, {"order": 1}, id="order-1")
    client.post(f"/env/dev/events/{Run.objects.get().event_id}/send/", {"new_id": "0" * 26})
    engine.claim()
    assert why(run_id)[0]["sentence"].endswith("apart, the last time from the console.")
    assert attention() == {}


def test_two_triggers_and_two_apps(engine, why, attention, monkeypatch):
    monkeypatch.setattr(repeats, "_ONE_ACTION", repeats._A_RETRY)
    engine.register(function(triggers=[{"event": "made"}, {"event": "saved"}, {"event": "log/*"}]))
    run_of(engine, {"order": 1}, "log/made")
    run_of(engine, {"order": 1}, "log/saved")
    assert attention() == {}
    run_id = run_of(engine, {"order": 2}, "made")
    run_of(engine, {"order": 2}, "saved")
    engine.register(function(on="made", app="old"), app="old")
    twin = run_of(engine, {"order": 3}, "made")
    engine.claim()
    assert why(run_id)[0]["sentence"].startswith("The events made and saved came ")
    assert list(attention()) == ["two_triggers"]
    assert why(twin)[0]["sentence"].startswith(
        "The apps shop and old both have a function work that this event triggers"
    )


def test_a_replay_says_by_whom_alone_or_in_bulk(engine, client, why, attention):
    original = engine.finish(engine.start({"order": 1}))
    replay = client.post(f"/api/runs/{original.id}/replay", {"reason": "{Lost} mail"}, "application/json").json()
    assert replay["why"].startswith("It is a replay: JSON API replayed an earlier run at 20")
    assert replay["why"].endswith(', with the reason "{Lost} mail".')
    assert why(original.id)[0]["sentence"].startswith("It ran again: JSON API replayed this run at")
    assert "JSON API replayed a run of work" in client.get(f"/env/dev/events/{original.event_id}/").text

    engine.fail(*engine.claim())
    failed = engine.fail(engine.start({"order": 2}))
    action = finish(launch(Actor(engine.environment, "ada"), "replay", Run.objects.filter(id=failed.id)))
    (found,) = why(Run.objects.get(replay_of=failed).id)
    assert found["sentence"].startswith("It is a replay: ada replayed an earlier run in bulk at")
    assert (found["evidence"][1]["href"], attention()) == (f"/env/dev/bulk/{action.id}/", {})
