"""`POST /api/runs`."""

import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path

import pytest
from django.db import connection
from django.test import Client

from access.keys import add_key
from access.models import Environment, Key, Role
from events.models import InboxItem
from runs.models import Attempt, Run
from sources.native import format, storing
from sources.native.reading import read_run
from sources.problems import Unreadable
from tests.support.engine import wait
from tests.support.transfer import exported, forget_runs, imported, stored_rows

DOCS = (Path(__file__).parents[2] / "docs/run-format.md").read_text()


def at(second):
    return f"2020-03-01T12:00:{second:02}Z"


def run(status="completed", **fields):
    return {"id": "job-1", "function": "backup", "status": status, **fields}


def step(name, status, started=None, ended=None, **fields):
    times = {"started_at": started, "ended_at": ended}
    return {"name": name, "status": status, **{key: at(one) for key, one in times.items() if one is not None}, **fields}


def send(client, body, **headers):
    return client.post("/api/runs", body, content_type="application/json", headers=headers)


def post(client, body, **headers):
    answer = send(client, body, **headers)
    assert answer.status_code == 200, answer.content
    return client.get(f"/api/runs/{answer.json()['run_ids'][-1]}", headers=headers).json()


PROGRESS = [
    run("queued", queued_at=at(0), event={"name": "backup/due", "data": {"disk": 7}}),
    run("running", started_at=at(1), steps=[step("dump", "running", 1)]),
    run("retrying", steps=[step("dump", "retrying", 1, 3, error={"name": "IOError", "message": "busy"})]),
    run("running", steps=[step("dump", "completed", 5, 6, number=2, output=[1]), step("upload", "running", 6)]),
    run("completed", ended_at=at(9), output="done", steps=[step("upload", "completed", 6, 8)]),
]


def test_three_fields_are_a_run(environment, client):
    shown = post(client, run())
    assert (shown["app_id"], shown["function_id"], shown["external_id"]) == ("jobs", "backup", "job-1")
    assert (shown["status"], shown["source"], shown["duration_ms"]) == ("completed", "json", 0)
    assert client.get("/api/functions?last=1h").json()["items"][0]["volume"] == 1


def test_a_duration_and_an_end_give_the_start(environment, client):
    shown = post(client, run(duration_ms=5000))
    assert (shown["duration_ms"], shown["active_ms"]) == (5000, 5000)  # the list's figure, and the charts'
    steps = [step("dump", "completed", ended=8, duration_ms=2000)]
    shown = post(client, run(id=2, ended_at=at(9), duration_ms=5000, steps=steps))
    [attempt] = shown["steps"][0]["attempts"]
    assert (shown["started_at"], attempt["started_at"], shown["active_ms"]) == (at(4), at(6), 2000)
    assert post(client, run(id=3, duration_ms=3e14))["status"] == "completed"


def test_a_run_is_followed_as_it_progresses_and_repeats_change_nothing(environment, client):
    for count, report in enumerate(PROGRESS, 1):
        shown = post(client, report)
        assert shown["status"] == report["status"]
        before = stored_rows()
        post(client, PROGRESS[:count])
        assert stored_rows() == before
    assert (shown["queued_at"], shown["duration_ms"], shown["active_ms"]) == (at(0), 8000, 5000)
    assert [[one["status"] for one in own["attempts"]] for own in shown["steps"]] == [
        ["failed", "completed"],
        ["completed"],
    ]
    assert shown["steps"][0]["attempts"][0]["error_message"] == "busy"
    assert [one["run_id"] for one in client.get("/api/runs?q=disk=7").json()["items"]] == [shown["run_id"]]
    assert not InboxItem.objects.exists()


def test_any_order_of_the_same_posts_gives_the_same_run(environment, client):
    orders = [[one | {"id": number} for one in order] for number, order in enumerate(permutations(PROGRESS))]
    for place in range(len(PROGRESS)):
        post(client, [order[place] for order in orders])
    rows = stored_rows(without=("id", "run_id", "external_id", "event_id"))
    assert [len(set(rows[table])) for table in ("runs_run", "runs_attempt")] == [1, 3]


def test_posts_that_race_make_one_run(environment):
    def report(body):
        post(Client(), body)
        connection.close()

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(report, PROGRESS))
    assert (Run.objects.get().status, Run.objects.get().active_ms, Attempt.objects.count()) == ("completed", 5000, 3)


def test_an_ended_run_stays_ended_and_closes_its_steps(environment, client):
    steps = [step("dump", "failed", 1, 2, error="disk full"), step("nap", "sleeping", 1, kind="sleep")]
    shown = post(client, run("failed", steps=steps))
    assert (shown["failed_step"], shown["error_message"], shown["ended_at"]) == ("dump", "disk full", at(2))
    assert [one["status"] for one in shown["steps"]] == ["failed", "cancelled"]
    assert post(client, [run("running"), run("completed", output=1)]) == shown
    assert client.get(f"/env/dev/runs/{shown['run_id']}/").status_code == 200


def test_a_run_wakes_with_its_step_though_another_has_gone_further(environment, client):
    asleep = [step("nap", "sleeping", 1, kind="sleep"), step("other", "completed", 1, 7)]
    assert post(client, run("running", steps=asleep))["status"] == "sleeping"
    shown = post(client, run("running", steps=[step("nap", "completed", 1, 5)]))
    assert (shown["status"], shown["steps"][0]["kind"], shown["steps"][0]["duration_ms"]) == ("running", "sleep", None)


def test_a_run_that_is_another_s_is_never_overwritten(engine, client):
    call = engine.start()
    other = Environment.objects.create(name="other")
    add_key(other, Key.Kind.API, "theirs")
    before = client.get(f"/api/runs/{call.run_id}").json()
    same = {"id": call.run_id, "app": "shop", "function": "work", "parent": call.run_id}
    same |= {"event": {"id": before["event_id"], "name": "go"}, "steps": [step("added", "completed")]}

    ours, theirs = post(client, run(**same)), post(client, run(**same), authorization="Bearer theirs")

    assert len({call.run_id, ours["run_id"], theirs["run_id"]}) == 3
    assert theirs["event_id"] != before["event_id"]
    assert theirs["parent_id"] != call.run_id
    assert post(client, run(**same, source="engine", ended_at=at(0))) == before
    assert post(client, run(app="a"))["run_id"] != post(client, run(app="b"))["run_id"]
    assert post(client, run())["run_id"] != post(client, run(function="restore"))["run_id"]


def test_the_engine_never_hears_a_posted_event(engine, client):
    call = engine.start()
    post(client, run(event={"name": "go"}))
    engine.send("unrelated")
    engine.route()
    assert engine.answer(call, [wait("for-it", "go")]) == []
    assert Run.objects.count() == 2


def test_links_use_the_sender_s_ids_and_a_replay_counts_as_recovery(environment, client):
    first = post(client, run("failed", parent="boss"))
    post(client, run("failed", id="job-2", replay_of="job-1"))
    assert Run.objects.get(id=post(client, run(id="job-3", replay_of="job-2"))["run_id"]).original_id == first["run_id"]
    assert post(client, run(id="boss"))["run_id"] == first["parent_id"]
    assert client.get("/api/runs?recovery=unrecovered").json()["items"] == []


def test_any_text_and_time_can_be_posted_shown_and_exported(environment, client):
    odd = "\0\ud83d/?#<b>" + "é" * 3000
    fields = dict.fromkeys(("id", "app", "function", "function_name", "cancel_reason", "output", "error"), odd)
    fields |= {"started_at": "1900-01-01T00:00:00Z", "ended_at": "8999-01-01T00:00:00Z", "metadata": {odd: odd}}
    event = {"id": odd, "name": odd, "data": {odd: odd}, "extras": {}}
    shown = post(client, run("failed", event=event, steps=[step(odd, "failed", parent=odd, input=odd)], **fields))
    assert shown["output"] == shown["error"] == shown["steps"][0]["input"] == odd
    assert client.get(f"/env/dev/runs/{shown['run_id']}/").status_code == 200
    text = exported(environment)
    forget_runs()
    imported(environment, text)
    assert exported(environment) == text


def test_only_an_operator_may_post_and_the_limit_counts_after_decompression(environment, client):
    assert post(client, gzip.compress(json.dumps(run()).encode("utf-16")))["status"] == "completed"
    refused = send(client, gzip.compress(b" " * 33 * 2**20, 1))
    assert (refused.status_code, "32 MiB" in refused.json()["error"]) == (413, True)
    refused = send(client, [run(id="good"), run("done")])
    assert (refused.status_code, Run.objects.count()) == (400, 1)
    add_key(environment, Key.Kind.API, "viewer", role=Role.VIEWER)
    assert send(client, run(), authorization="Bearer viewer").status_code == 403


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"id": 1, "status": "failed"}, "missing required field `function`"),
        (run(ouput=1), "unknown field `ouput`"),
        (run(steps=[step("a", "completed", tokens=1)]), "unknown field `tokens` - at `$.steps[0]`"),
        (run(duration_ms="5"), "got `str` - at `$.duration_ms`"),
        (run("done"), 'run job-1: Unknown status "done". Choose from queued,'),
        (run(steps=[step("a", "completed", kind="task")]), 'step 1 (a): Unknown kind "task"'),
        (run(steps=[{"name": "a"}]), 'step 1 (a): "status" is missing'),
        (run(steps=[{"status": "failed"}]), 'step 1: A step needs a "name"'),
        (run(steps=[step("a", "failed"), step("a", "failed")]), "step 2 (a): Attempt 1 of this step is given twice"),
        (run(ended_at="2020-03-01T12:00:00"), "timezone component - at `$.ended_at`"),
        (run(ended_at="0001-01-01T00:00:00+05:00"), "not between the years"),
        (run(started_at=at(2), ended_at=at(1)), '"ended_at" is before "started_at"'),
        (run(started_at=at(2)), 'it needs "ended_at"'),
        (run("running", ended_at=at(1)), 'cannot have "ended_at"'),
        (run(metadata=[1]), '"metadata" must be a JSON object'),
        (run(event={"name": "go", "data": [1]}), 'event 1: "data" must be a JSON object'),
        (run(event={"name": "go", "extras": {"name": "stop"}}), '"extras" may hold only'),
        (run(output=float("nan")), "NaN"),
        (run(output={"$text": "{"}), 'The text of "output" is not valid JSON'),
        (run(stepwell=2, novelty=True), "version 2"),
    ],
)
def test_a_mistake_is_named(body, message):
    with pytest.raises(Unreadable, match=re.escape(message)):
        read_run(json.dumps(body))


def test_the_manual_has_every_field_and_its_examples_work(environment, client):
    for shape in (format.Run, format.Step, format.Event):
        assert [name for name in shape.__struct_fields__ if f"`{name}`" not in DOCS] == []
    examples = re.findall(r"```json\n(.*?)```", DOCS, re.DOTALL)
    assert [post(client, example)["status"] for example in examples] == ["failed", "completed"]
    text = exported(environment)
    forget_runs()
    imported(environment, text)
    assert exported(environment) == text


def test_posted_runs_are_stored_a_few_at_a_time_and_a_long_one_alone(environment, client, monkeypatch):
    sizes, store_batch = [], storing._store_batch
    monkeypatch.setattr(storing, "_RUNS_AT_ONCE", 3)
    monkeypatch.setattr(storing, "_store_batch", lambda *given: sizes.append(len(given[1])) or store_batch(*given))
    post(client, [run(id=f"job-{number}", output="x" * (2**20 if number == 4 else 1)) for number in range(7)])
    assert (sizes, Run.objects.count()) == ([3, 1, 1, 2], 7)


def test_a_copy_that_was_queued_after_its_end_is_listed_where_it_is_counted(client, environment):
    post(client, run("failed", source="temporal", queued_at=at(50), ended_at=at(10)))
    listed = client.get("/api/runs", {"since": at(0), "until": at(20)}).json()["items"]
    assert [one["status"] for one in listed] == ["failed"]
