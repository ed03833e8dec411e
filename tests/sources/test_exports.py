"""An export holds all of a run, and an import of it is a record only."""

import json

import pytest

from access.models import Environment
from console.samples.seeding import Seeding
from engine.models import Job
from events.actions import send_events
from events.models import Event, InboxItem
from events.parsing import parse_events
from runs.actions.many import replay_runs
from runs.models import Attempt, Run
from sources.native import export
from tests.support.engine import errored, function, invoke, ran, sleep, wait
from tests.support.transfer import exported, forget_runs, imported, stored_rows

AWKWARD = r'{"z": 9223372036854775807, "a": ["\u0000", "\ud83d", 1.10, 1e2, "é\u00e9"], "z": 18446744073709551616}'
TEXTS = [AWKWARD, '{\r\n\t"lines": 1\n}', '{"$text": "1"}', '{"deep":' + "[" * 124 + "]" * 124 + "}"]
OF_THE_PLACE = ("function_id", "source", "copied_from", "origin")


def assert_opens_elsewhere_whole(environment):
    text, rows, at_home = exported(environment), stored_rows(OF_THE_PLACE), stored_rows()
    assert imported(environment, text).run_count == Run.objects.count()
    assert stored_rows() == at_home

    forget_runs()
    imported(environment, text)
    copied = stored_rows(OF_THE_PLACE)
    assert (copied["runs_run"], copied["runs_attempt"]) == (rows["runs_run"], rows["runs_attempt"])
    assert set(copied["events_event"]) <= set(rows["events_event"])
    assert exported(environment) == text

    once = stored_rows()
    imported(environment, text)
    assert stored_rows() == once


def test_the_engine_s_runs_lose_nothing(engine, client):
    batching = function("many", "item", batchEvents={"maxSize": len(TEXTS), "timeout": "1h"})
    engine.register(function(cancel=[{"event": "stop"}]), function("child", "never"), batching)
    engine.send("go", {"order": 1}, id="sender's", user={"name": "é"})
    (call,) = engine.claim()
    (call,) = engine.answer(call, [errored("charge")])
    usage = {"model": "m", "usage": {"input_tokens": 5, "output_tokens": 2}}
    note = [{"kind": "userland.note", "scope": "step", "op": "merge", "values": {"n": 2**63}}]
    (call,) = engine.answer(call, [ran("charge", usage) | {"metadata": note}])
    (child,) = engine.answer(call, [invoke("ask", "shop-child", {"n": 1})])
    (call,) = engine.answer(child, AWKWARD.encode(), 200)
    engine.answer(call, [wait("paid", "paid")])
    engine.send("paid")
    (call,) = engine.claim()
    engine.answer(
        call,
        ('{"name": "E", "message": "\\u0000\\ud83d", "cause": ' + AWKWARD + "}").encode(),
        500,
        x_inngest_no_retry="true",
    )
    replay_runs(Run.objects.filter(id=call.run_id))
    (replay,) = engine.claim()
    engine.answer(replay, [sleep("nap", "1h")])
    engine.send("stop")
    events = ",".join(f'{{"name": "item", "data": {text}}}' for text in TEXTS)
    send_events(parse_events(f"[{events}]".encode(), engine.environment.id, "event_api"))
    (batch,) = engine.claim()
    engine.answer(batch, [sleep("nap", "1h")])
    assert sorted(Run.objects.values_list("status", flat=True)) == ["cancelled", "completed", "failed", "sleeping"]
    assert engine.run(call).input_tokens == 5

    assert_opens_elsewhere_whole(engine.environment)

    assert [Event.objects.get(id=one).payload for one in engine.run(batch).event_ids] == TEXTS
    assert Event.objects.count() == 4 + len(TEXTS)
    assert [one["run_id"] for one in client.get("/api/runs?q=lines=1").json()["items"]] == [batch.run_id]
    assert (Job.objects.count(), InboxItem.objects.count(), engine.claim()) == (0, 0, [])
    assert client.post(f"/api/runs/{call.run_id}/replay").status_code == 409
    assert client.post(f"/api/runs/{batch.run_id}/cancel").status_code == 409
    for run in Run.objects.all():
        assert client.get(f"/env/dev/runs/{run.id}/").status_code == 200


def test_seeded_runs_lose_nothing_though_each_step_takes_a_line(environment, monkeypatch):
    monkeypatch.setattr(export, "_STEP_BYTES_A_LINE", 1)
    Seeding(environment).add(105)
    assert exported(environment).count(b"\n") > 300
    assert_opens_elsewhere_whole(environment)


def test_a_later_export_moves_a_copy_on_and_an_earlier_one_does_not(engine):
    call = engine.start()
    texts = []
    for answer in ([errored("one")], [ran("one")], [ran("two")]):
        (call,) = engine.answer(call, answer)
        texts.append(exported(engine.environment))
    engine.finish(call)
    texts.append(exported(engine.environment))
    forget_runs()
    for count, text in enumerate(texts, 1):
        imported(engine.environment, text, *texts[:count])
        assert exported(engine.environment) == text


def test_another_environment_gets_its_own_copy_with_its_links(engine):
    engine.register(function(), function("child", "never"))
    engine.send("go")
    engine.answer(engine.claim()[0], [invoke("ask", "shop-child")])
    text, other = exported(engine.environment), Environment.objects.create(name="other")
    imported(other, text, text)
    assert exported(engine.environment) == text
    child = other.runs.get(function__key="child")
    assert (child.parent.environment, child.event.environment, other.runs.count()) == (other, other, 2)
    assert Attempt.objects.get(child_run=child).run == child.parent
    assert engine.environment.runs.filter(id=child.external_id).exists()


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_a_run_is_downloaded_from_its_page_and_the_api(engine, client):
    run = engine.finish(engine.start())
    for path in (f"/env/dev/runs/{run.id}/export/", f"/api/runs/{run.id}/export"):
        answer = client.get(path)
        assert answer["Content-Disposition"] == f'attachment; filename="{run.id}.json"'
        assert b"".join(answer) == exported(engine.environment)
    assert client.get("/api/runs/missing/export").status_code == 404


def test_a_copy_beside_its_app_is_counted_and_listed_apart(engine, client):
    run = engine.finish(engine.start())
    copy = json.loads(exported(engine.environment))
    imported(engine.environment, json.dumps([copy | {"id": "a"}, copy | {"id": "b"}]))
    for row in client.get("/env/dev/functions/").context["rows"]:
        volume = 1 if row.figures.function.id == run.function_id else 2
        assert row.figures.volume == volume
        own_page = f"/env/dev/functions/{row.figures.function.id}/"
        headline = client.get(own_page).context["headline"]
        assert headline.volume == volume
        for path in (row.links["volume"], headline.links["volume"], f"{own_page}runs/"):
            assert len(client.get(path).context["page"].items) == volume
    assert client.post("/api/functions/work/invoke", {}, content_type="application/json").status_code == 200
