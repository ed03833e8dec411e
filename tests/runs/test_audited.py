"""Acting on one run or function from the pages, the JSON API and REST, and what the audit log then says."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone

from access.audit import Actor
from access.models import AuditEntry
from db.fields import new_id
from runs.actions import audited
from runs.bulk import work
from runs.control import Refused
from runs.models import App, BulkAction, Function, Measure, Run
from runs.rollups.reading import Tally, window_for
from tests.support.engine import data_of, errored, function, ran, sent
from ui.filters import TimeRange


@pytest.fixture
def post(client):
    return lambda path, body="": client.post(f"/api/{path}", body, content_type="application/json")


@pytest.fixture
def failed(engine):
    call = engine.start(retries=0)
    for step in (ran("reserve", 1), ran("charge", 2), errored("email")):
        (call,) = engine.answer(call, [step])
    return engine.fail(call)


def log():
    return list(AuditEntry.objects.order_by("id").values_list("actor", "summary", "reason"))


def test_a_rerun_from_a_step_keeps_only_those_before_it(client, post, engine, failed):
    rerun = post(f"runs/{failed.id}/replay", {"from_step": "charge", "reason": "Wrong amount"}).json()
    assert [(step["step_name"], step["kept_from"]) for step in rerun["steps"]] == [("reserve", failed.id)]
    (call,) = engine.claim()
    assert sent(call)["steps"] == {"reserve": {"data": 1}}
    assert log() == [("JSON API", "Rerun a run of work from the step charge", "Wrong amount")]
    assert AuditEntry.objects.get().links == [["run", failed.id], ["run", call.run_id]]

    engine.finish(*engine.answer(call, [ran("charge")]))
    assert client.post(f"/env/dev/runs/{call.run_id}/rerun/", {"from": "reserve"}).status_code == 302
    assert sent(*engine.claim())["steps"] == {}


def test_kept_steps_are_shown_as_kept_and_not_counted_again(client, post, engine, failed):
    def steps_counted():
        window = window_for(engine.environment, TimeRange(None, None))
        return sum(Tally(engine.environment, Measure.STEPS, window, None, None).series_of_at_least(None))

    failed.attempts.update(input_tokens=5)
    failed.attempts.filter(name="charge").update(duration_ms=60_000, started_at="2020-01-01T00:00Z")
    before = steps_counted()
    post(f"runs/{failed.id}/replay", {"from_failed_step": True})
    run = engine.finish(*engine.answer(*engine.claim(), [ran("email")]))
    assert (steps_counted(), run.active_ms < 60_000) == (before + 1, True)
    assert not run.attempts.exclude(input_tokens=None).exists()

    page = client.get(f"/env/dev/runs/{run.id}/", {"step": "email", "tab": "input"})
    rows = [(row.line.name, row.milliseconds is None, bool(row.bars)) for row in page.context["waterfall"].rows[1:]]
    assert rows == [("reserve", True, False), ("charge", True, False), ("email", False, True)]
    assert f"/env/dev/runs/{failed.id}/?step=charge" in page.text
    assert not page.context["waterfall"].has_critical_path
    assert page.context["pane"].earlier.text == '{"reserve":1,"charge":2}'


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"from_step": "nope"}, 409, 'no step with the id or the name "nope"'),
        ({"from_step": ""}, 400, "from_step"),
        ({"from_step": "charge", "from_failed_step": True}, 400, "only one of"),
        ({"from_failed_step": True, "payload": {}}, 400, "only one of"),
        ({"cancel_original": True}, 400, "goes with payload"),
        ({"payload": None}, 400, "must be a JSON object"),
        ({"from_stop": "charge"}, 400, "from_stop"),
        ({"reason": "x" * 1001}, 400, "reason"),
        ("{", 400, "not valid JSON"),
    ],
)
def test_a_body_that_is_unclear_starts_nothing(post, failed, body, status, message):
    response = post(f"runs/{failed.id}/replay", body)
    assert (response.status_code, message in response.json()["error"]) == (status, True)
    assert (Run.objects.count(), log()) == (1, [])


def test_the_api_edits_with_exact_text_and_cancels_the_original(post, engine):
    call = engine.start()
    body = '{"payload": {"id": 1234567890123456789, "n": 1.0}, "cancel_original": true, "reason": "a\\u0000"}'
    assert post(f"runs/{call.run_id}/replay", body).json()["edited"]
    assert b'"data":{"id": 1234567890123456789, "n": 1.0}' in engine.claim()[0].body
    assert engine.run(call).status == "cancelled"
    assert log()[0][1] == "Edit a run of work, run it again and cancel the original"


def test_different_actions_at_the_same_moment_make_one_run(engine, failed):
    actor, seen_at = Actor(engine.environment, "Test"), timezone.now()
    actions = [
        lambda: audited.replay_run(actor, failed.id, seen_at),
        lambda: audited.replay_run(actor, failed.id, seen_at, from_failed_step=True),
        lambda: audited.rerun_from_step(actor, failed.id, "charge", seen_at),
        lambda: audited.edit_and_run_again(actor, failed.id, "{}", seen_at),
    ]

    def act(action):
        try:
            return bool(action())
        except Refused:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(act, actions * 2)) == 1
    assert (Run.objects.count(), len(log())) == (2, 1)


def test_every_way_in_is_recorded(client, post, engine):
    engine.register(function())
    form, page = {"payload": "{}", "event_id": new_id()}, f"/env/dev/functions/{Function.objects.get().id}"
    assert client.post(f"{page}/invoke/", form).url == client.post(f"{page}/invoke/", form).url
    post("functions/work/invoke", {})
    client.post("/invoke/shop-work", {}, content_type="application/json")
    first, second, third = engine.claim()
    client.post(f"/env/dev/runs/{first.run_id}/cancel/", {"reason": "A test order"})
    post(f"runs/{second.run_id}/cancel")
    assert [client.delete(f"/v1/runs/{third.run_id}").status_code for _ in range(2)] == [200, 200]
    client.post(f"/env/dev/runs/{first.run_id}/replay/")
    ways = ["Console", "JSON API", "REST API"]
    assert [entry[:2] for entry in log()] == [
        *((way, "Invoke work") for way in ways),
        *((way, "Cancel a run of work") for way in ways),
        ("Console", "Replay a run of work"),
    ]
    assert engine.run(first).cancel_reason == "Cancelled from the console. A test order"


def test_an_action_whose_entry_cannot_be_written_is_not_done(engine, failed, monkeypatch):
    monkeypatch.setattr(Actor, "record", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        audited.replay_run(Actor(engine.environment, "Test"), failed.id)
    assert Run.objects.count() == 1


def test_pausing_twice_is_one_pause_and_a_held_run_says_why(client, post, engine):
    engine.register(function())
    paused = [post("functions/work/pause", {"reason": "Bad deploy"}).json()["paused_at"] for _ in range(2)]
    assert paused[0] == paused[1] is not None
    engine.send()
    assert engine.claim() == []
    assert "is paused" in client.get(f"/api/runs/{Run.objects.get().id}").json()["why"]
    assert [post("functions/work/resume").json()["paused_at"] for _ in range(2)] == [None, None]
    assert len(engine.claim()) == 1
    assert log() == [("JSON API", "Pause work", "Bad deploy"), ("JSON API", "Resume work", "")]


def test_resuming_can_cancel_the_held_runs_first(post, engine):
    started = engine.start()
    assert post("functions/work/resume", {"held": "cancel"}).status_code == 409
    post("functions/work/pause")
    engine.send(data={"n": 1})
    engine.route()
    first, again = (post("functions/work/resume", {"held": "cancel"}).json() for _ in range(2))
    assert first == again
    assert post("functions/work/resume").status_code == 409
    engine.send(data={"n": 2})
    assert engine.claim() == []
    work.finish(BulkAction.objects.get(id=first["bulk_action_id"]))
    assert data_of(*engine.claim()) == {"n": 2}
    assert (Run.objects.get(event__data__n=1).status, engine.run(started).status) == ("cancelled", "running")


def test_another_source_says_why_it_cannot(client, post, failed):
    Run.objects.update(source="otlp")
    App.objects.update(source="otlp")
    for path, body in [("replay", {"payload": {}}), ("replay", {"from_step": "charge"})]:
        assert "OpenTelemetry" in post(f"runs/{failed.id}/{path}", body).json()["error"]
    assert "cannot pause" in post("functions/work/pause").json()["error"]
    assert "cannot pause" in client.get(f"/env/dev/functions/{failed.function_id}/pause/").text
    assert (log(), Function.objects.get().paused_at) == ([], None)
