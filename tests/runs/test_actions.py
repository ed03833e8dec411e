"""Replay, cancel and invoke, through the JSON API."""

from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from runs.actions.many import replay_runs
from runs.models import Run
from tests.support.engine import function, ran, sent


def test_a_replay_has_the_same_event_and_no_saved_steps(client, engine):
    engine.register(function())
    engine.send(data={"id": 1234567890123456789}, id="deduplicated")
    (first,) = engine.claim()
    original = engine.fail(*engine.answer(first, [ran("a")]))
    replay = client.post(f"/api/runs/{original.id}/replay").json()
    (call,) = engine.claim()
    assert (call.run_id, sent(call)["event"], sent(call)["steps"]) == (replay["run_id"], sent(first)["event"], {})
    assert replay["replay_of"] == original.id
    after = client.get(f"/api/runs/{original.id}").json()
    assert (after["status"], after["replays"]) == ("failed", [call.run_id])

    again = client.post(f"/api/runs/{engine.fail(call).id}/replay").json()
    assert Run.objects.get(id=again["run_id"]).original == original


def test_replays_at_the_same_moment_make_one_run(engine):
    run = engine.fail(engine.start())

    def replay(_):
        try:
            return len(replay_runs(Run.objects.filter(id=run.id)).done)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(replay, range(4))) == 1


def test_a_page_loaded_before_a_replay_cannot_replay_again(client, engine):
    run = engine.fail(engine.start())
    form = {"seen_at": run.ended_at.isoformat()}
    assert client.post(f"/env/dev/runs/{run.id}/replay/", form).status_code == 302
    engine.finish(*engine.claim())
    response = client.post(f"/env/dev/runs/{run.id}/replay/", form)
    assert (response.status_code, Run.objects.count()) == (409, 2)
    assert "was just replayed" in response.text


def test_what_cannot_be_done_is_refused_with_the_reason(client, engine):
    call = engine.start()

    def refusal(action):
        response = client.post(f"/api/runs/{call.run_id}/{action}")
        assert response.status_code == 409
        return response.json()["error"]

    assert "still open" in refusal("replay")
    assert client.post(f"/api/runs/{call.run_id}/cancel").json()["status"] == "cancelled"
    assert "already ended" in refusal("cancel")
    engine.register(function("other"))
    assert "no longer has the function work" in refusal("replay")
    Run.objects.update(source="otlp")
    assert "OpenTelemetry" in refusal("replay")


def test_invoking_starts_only_that_function_even_a_cron_one(client, engine):
    engine.register(function("report", triggers=[{"cron": "0 6 * * *"}]), function("spy", on="inngest/*"))
    event_id = client.post("/api/functions/report/invoke", {"day": 3}, content_type="application/json").json()[
        "event_id"
    ]
    (call,) = engine.claim()
    assert sent(call)["event"]["data"] == {"day": 3, "_inngest": {"fn_id": "shop-report"}}
    outcomes = client.get(f"/api/events/{event_id}").json()["outcomes"]
    assert {one["function_id"]: one["outcome"] for one in outcomes} == {"report": "started", "spy": "filtered_out"}


def test_invoking_refuses_a_bad_payload_or_an_unclear_function(client, engine):
    engine.register(function())
    engine.register(function(app="blog"), app="blog")

    def invoke(url, body="{}"):
        return client.post(f"/api/functions/{url}", body, content_type="application/json")

    assert "blog, shop" in invoke("work/invoke").json()["error"]
    assert invoke("nothing/invoke").status_code == 404
    assert invoke("work/invoke?app=shop", "[1]").json() == {
        "error": "The payload must be a JSON object.",
        "status": 400,
    }
    assert engine.claim() == []


def test_the_runs_of_an_event_in_the_rest_api(client, engine):
    call = engine.start()
    run = engine.finish(call, {"total": 3})
    (found,) = client.get(f"/v1/events/{run.event_id}/runs").json()["data"]
    assert (found["run_id"], found["status"], found["output"]) == (run.id, "Completed", {"total": 3})
    assert client.get(f"/v1/events/{engine.send('unheard')}/runs").json()["data"] == []
