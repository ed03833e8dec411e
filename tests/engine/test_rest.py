import json
from datetime import UTC, datetime, timedelta

import pytest

from access.keys import add_key
from access.models import Environment, Key
from engine.models import Name
from runs.models import Run
from tests.support.engine import Engine, data_of, function, ran, sent, signal, sleep


def post(client, path, body, **options):
    return client.post(path, json.dumps(body), content_type="application/json", **options)


def data(response):
    assert response.status_code == 200, response.text
    return response.json()["data"]


def rule(**fields):
    return {"app_id": "shop", "function_id": "shop-work", "started_before": datetime.now(UTC).isoformat(), **fields}


def test_events_come_newest_first_in_pages(engine, client):
    ids = [engine.send("a" if n % 2 else "b", {"n": n}) for n in range(60)]
    first = data(client.get("/v1/events"))
    second = data(client.get("/v1/events", {"cursor": first[-1]["internal_id"], "limit": 99}))
    assert (len(first), [event["internal_id"] for event in first + second]) == (20, ids[::-1])
    asked = {"name": "a", "received_after": first[4]["received_at"], "received_before": first[1]["received_at"]}
    assert [event["data"]["n"] for event in data(client.get("/v1/events", asked))] == [57, 55]
    assert client.get("/v1/events?received_after=soon").json()["error"].startswith("received_after:")


def test_an_event_keeps_its_digits_and_extras(engine, client):
    event = data(client.get(f"/v1/events/{engine.send(data={'id': 2**63 - 1}, id='mine', v='2', user={'a': 1})}"))
    assert (event["id"], event["data"], event["v"], event["user"]) == ("mine", {"id": 2**63 - 1}, "2", {"a": 1})


def test_a_sleeping_run_is_running_until_it_is_cancelled(engine, client):
    call = engine.start()
    engine.answer(call, [sleep("nap", "1h")])
    url = f"/v1/runs/{call.run_id}"
    assert (data(client.get(url))["status"], data(client.get(url))["ended_at"]) == ("Running", None)
    assert [job["state"] for job in data(client.get(f"{url}/jobs"))] == ["timed"]
    assert (client.delete(url).status_code, client.delete(url).content) == (200, b"")
    assert (data(client.get(url))["status"], data(client.get(f"{url}/jobs"))) == ("Cancelled", [])


def test_an_event_that_a_singleton_skipped_has_a_skipped_run(engine, client):
    engine.start(singleton={"mode": "skip"})
    event_id = engine.send()
    engine.route()
    assert [run["status"] for run in data(client.get(f"/v1/events/{event_id}/runs"))] == ["Skipped"]


def test_functions_are_listed_and_invoked_by_slug(engine, client):
    engine.register(function(concurrency=3))
    assert [(one["slug"], one["concurrency"]) for one in data(client.get("/v1/apps/shop/functions"))] == [
        ("shop-work", 3)
    ]
    event_id = post(client, "/invoke/shop-work", {"data": {"n": 1}, "user": {"a": 1}}).json()["id"]
    (call,) = engine.claim()
    assert (data_of(call)["n"], engine.run(call).event_id) == (1, event_id)
    assert sent(call)["event"]["user"] == {"a": 1}
    assert post(client, "/invoke/work", {}).json()["status"] == 404
    assert post(client, "/invoke/shop-work", {"data": 1}).json()["error"] == '"data" must be a JSON object.'


def test_a_cancellation_covers_matching_runs_and_events_still_in_the_inbox(engine, client):
    engine.register(function(), function("other"))
    engine.send(data={"n": 1}), engine.send(data={"n": 2})
    engine.claim()
    engine.send(data={"n": 3}), engine.send(data={"n": 4})
    made = data(post(client, "/v1/cancellations", rule(**{"if": "event.data.n % 2 == 1"})))
    engine.send(data={"n": 5})
    engine.route()
    cancelled = Run.objects.filter(status="cancelled").values_list("function__key", "event__data__n")
    assert sorted(cancelled) == [("work", 1), ("work", 3)]
    assert data(client.get("/v1/cancellations")) == [made]
    assert data(client.delete(f"/v1/cancellations/{made['id']}")) == {"ok": True}
    assert data(client.get("/v1/cancellations")) == []
    assert client.get("/api/audit").json()["items"][0]["summary"] == f"Delete the cancellation rule {made['id']}"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"started_before": (datetime.now(UTC) + timedelta(days=1)).isoformat()}, "future"),
        ({"started_before": "2020-01-01T00:00:00"}, "timezone"),
        ({"started_before": "0001-01-01T00:00:00+01:00"}, "out of range"),
        ({"if": "event.data. >"}, "column"),
        ({"function_id": "gone"}, "no function gone"),
    ],
)
def test_a_bad_cancellation_cancels_nothing(engine, client, fields, cause):
    call = engine.start()
    assert cause in post(client, "/v1/cancellations", rule(**fields)).json()["error"]
    assert engine.run(call).is_open


def test_a_signal_resumes_its_one_waiter_once(engine, client):
    call = engine.start()
    engine.answer(call, [signal("s", "approve/1")])
    body = {"signal": "approve/1", "data": {"id": 2**63 - 1}}
    assert data(post(client, "/v1/signals", body)) == {"run_id": call.run_id}
    assert post(client, "/v1/signals", body).status_code == 404
    assert sent(*engine.claim())["steps"] == {"s": {"data": body}}


def test_a_second_waiter_fails_or_takes_the_signal_over(engine, client):
    engine.register(function())
    for _ in range(3):
        engine.send()
    first, rival, replacement = engine.claim()
    engine.rounds.play([engine.answered(call, [signal("s", "x")]) for call in (first, rival)], 0, False)
    assert (engine.run(rival).error_type, engine.run(rival).failed_step) == ("SignalConflict", "s")
    engine.answer(replacement, [signal("s", "x", "replace", "2h")])
    engine.pass_time(minutes=61)
    (timed_out,) = engine.claim()
    assert (timed_out.run_id, sent(timed_out)["steps"]) == (first.run_id, {"s": None})
    assert data(post(client, "/v1/signals", {"signal": "x"})) == {"run_id": replacement.run_id}
    assert not Name.objects.exists()


def test_metadata_is_combined_by_its_operations(engine, client):
    call = engine.start()
    changes = [("set", {"a": 1, "b": 2}), ("merge", {"c": "x"}), ("add", {"a": 2, "d": 1}), ("delete", {"b": None})]
    updates = [{"kind": "userland.k", "op": op, "values": values} for op, values in changes]
    assert post(client, f"/v1/runs/{call.run_id}/metadata", {"metadata": updates}).status_code == 200
    assert engine.run(call).attributes == {"userland.k": {"a": 3, "c": "x", "d": 1}}


def test_metadata_past_a_limit_is_refused_and_costs_no_step_its_result(engine, client):
    call, url = engine.start(), "/v1/runs/{}/metadata"
    statuses = [
        post(client, url.format(call.run_id), {"metadata": [{"kind": f"k{n}", "values": {"a": "x" * 60_000}}]})
        for n in range(18)
    ]
    assert [response.status_code for response in statuses] == [200] * 17 + [400]
    (call,) = engine.answer(call, [{**ran("a", 1), "metadata": [{"kind": "k", "values": {"a": "x" * 70_000}}]}])
    assert sent(call)["steps"] == {"a": {"data": 1}}
    assert "64 KiB" in engine.run(call).attributes["stepwell.warnings"]["metadata"]


def test_a_key_reaches_nothing_of_another_environment(engine, client):
    call = engine.start()
    engine.answer(call, [signal("s", "x")])
    made = data(post(client, "/v1/cancellations", rule(**{"if": "false"})))
    add_key(Engine(Environment.objects.create(name="other")).environment, Key.Kind.SIGNING, "1234")
    client.defaults["HTTP_AUTHORIZATION"] = "Bearer 1234"
    run, event = f"runs/{call.run_id}", f"events/{engine.run(call).event_id}"
    paths = [f"/v1/{run}", f"/v1/{run}/jobs", f"/v0/{run}/batch", f"/v0/{run}/actions", f"/v1/{event}"]
    responses = [
        *map(client.get, [*paths, f"/v1/{event}/runs", "/v1/apps/shop/functions"]),
        *map(client.delete, [f"/v1/{run}", f"/v1/cancellations/{made['id']}"]),
        post(client, f"/v1/{run}/metadata", {"metadata": []}),
        post(client, "/v1/signals", {"signal": "x"}),
        post(client, "/v1/cancellations", rule()),
        post(client, "/invoke/shop-work", {}),
    ]
    assert {response.status_code for response in responses} == {404}
    assert data(client.get("/v1/events")) == data(client.get("/v1/cancellations")) == []
