"""Edit and run again."""

import html
import re

import pytest
from django.utils import timezone

from access.audit import Actor
from access.models import AuditEntry
from events.actions import send_typed_event
from events.models import Event
from runs.models import Run
from tests.support.engine import data_of, function, invoke, sent, wait


def edit(client, run_id, payload, **fields):
    return client.post(f"/env/dev/runs/{run_id}/edit/", {"payload": payload, **fields})


def text_in_form(response):
    return html.unescape(re.search(r"<textarea[^>]*>\n(.*)</textarea>", response.text, re.DOTALL)[1])


def test_the_form_has_the_exact_text_and_the_new_run_the_corrected_text(client, engine):
    engine.register(function())
    text = '{"z": 1234567890123456789,\n "note": "</textarea>\\ud83d\\u0000", "a": 1.0}'
    send_typed_event(Actor(engine.environment, "Test"), "go", text, "console")
    original = engine.fail(*engine.claim())
    assert text_in_form(client.get(f"/env/dev/runs/{original.id}/edit/")) == text

    corrected = text.replace("1.0", "2.50")
    response = edit(client, original.id, corrected.replace("\n", "\r\n"))
    run = engine.fail(*engine.claim())
    assert response.url == f"/env/dev/runs/{run.id}/"
    assert (run.event.name, run.event.payload, original.event.payload) == ("go", corrected, text)
    assert (run.is_edited, run.replay_of, run.original) == (True, original, original)
    assert ">Edited<" in client.get(response.url).text

    edit(client, run.id, "{}")
    assert engine.run(*engine.claim()).original == original


def test_nothing_else_reacts_to_the_new_event(client, engine):
    engine.register(
        function(idempotency="'same'"),
        function("spy", triggers=[{"event": "go", "expression": "event.data.fixed"}]),
        function("waiter", on="start", cancel=[{"event": "go"}]),
    )
    engine.send(user={"id": 7}, id="once")
    original = engine.fail(*engine.claim())
    engine.send("start")
    engine.send("start")
    armed, late = engine.claim()
    engine.answer(armed, [wait("for-go", "go")])

    edit(client, original.id, '{"fixed": true}')
    engine.send("unheard")
    (call,) = engine.claim()
    assert (call.function.slug, data_of(call), sent(call)["event"]["user"]) == ("shop-work", {"fixed": True}, {"id": 7})
    assert engine.answer(late, [wait("for-go", "go")]) == []  # a new wait looks back at the events that it missed
    assert [engine.run(one).status for one in (armed, late)] == ["waiting", "waiting"]
    event = client.get(f"/api/events/{engine.run(call).event_id}").json()
    assert {one["function_id"]: one["outcome"] for one in event["outcomes"]} == {
        "work": "started",
        "spy": "filtered_out",
    }


@pytest.mark.parametrize(("typed", "message"), [('{"a": <b>', "not valid JSON"), ("[1]", "must be a JSON object")])
def test_a_bad_payload_is_explained_with_the_text_kept_and_cancels_nothing(client, engine, typed, message):
    call = engine.start()
    response = edit(client, call.run_id, typed, cancel_original="on", reason="A typo")
    assert (response.status_code, text_in_form(response)) == (400, typed)
    assert re.search(f'id="problem".*{message}', response.text, re.DOTALL)
    assert 'value="A typo"' in response.text
    assert (Run.objects.get().status, Event.objects.count(), AuditEntry.objects.count()) == ("running", 1, 0)


def test_an_open_run_is_cancelled_only_if_asked_which_frees_its_singleton_key(client, engine):
    call = engine.start(singleton={"mode": "skip"})
    refused = edit(client, call.run_id, "{}")
    assert (refused.status_code, "singleton" in refused.text, Event.objects.count()) == (409, True, 1)
    assert edit(client, call.run_id, "{}", cancel_original="on").status_code == 302
    assert (engine.run(call).status, len(engine.claim())) == ("cancelled", 1)


def test_sending_the_form_twice_makes_one_run(client, engine):
    call, seen_at = engine.start(), timezone.now().isoformat()
    assert edit(client, call.run_id, "{}", seen_at=seen_at).status_code == 302
    assert edit(client, call.run_id, "{}", seen_at=seen_at).status_code == 409
    engine.finish(*engine.claim())
    assert edit(client, call.run_id, "{}", seen_at=seen_at).status_code == 409
    assert (engine.run(call).status, Run.objects.count()) == ("running", 2)


def test_a_run_that_completed_while_the_form_was_open_is_not_run_again(client, engine):
    call, seen_at = engine.start(), timezone.now().isoformat()
    engine.finish(call)
    assert "has completed since" in edit(client, call.run_id, "{}", seen_at=seen_at, cancel_original="on").text
    assert Run.objects.count() == 1


def test_a_batch_is_edited_as_a_list_in_which_null_leaves_an_event_out(client, engine):
    engine.register(function(triggers=[{"event": "item/*"}], batchEvents={"maxSize": 3, "timeout": "1m"}))
    for number, name in enumerate("abc"):
        engine.send(f"item/{name}", {"n": number})
    run = engine.fail(*engine.claim())
    assert text_in_form(client.get(f"/env/dev/runs/{run.id}/edit/")) == '[{"n": 0},{"n": 1},{"n": 2}]'
    for bad, message in [("{}", "list of 3"), ("[null,null,null]", "at least one"), ("[{},4,{}]", "Event 2 of 3")]:
        assert message in edit(client, run.id, bad).text
    edit(client, run.id, ' [null, {"n": 10}, {"n": 2}]')
    events = sent(*engine.claim())["events"]
    assert [(event["name"], event["data"]) for event in events] == [("item/b", {"n": 10}), ("item/c", {"n": 2})]


def test_the_key_that_the_engine_keeps_in_a_payload_cannot_be_edited(client, engine):
    engine.register(function(), function("child", on="never"))
    engine.send()
    (parent,) = engine.claim()
    (child,) = engine.answer(parent, [invoke("ask", "shop-child", {"n": 1})])
    edit(client, child.run_id, '{"n": 2}')
    (edited,) = engine.claim()
    assert data_of(edited) == {"n": 2, "_inngest": data_of(child)["_inngest"]}
    assert engine.complete(edited) == []  # the parent still waits for the run that it invoked

    edit(client, parent.run_id, '{"_inngest": {"correlation_id": "x.y"}}')
    assert data_of(*engine.claim()) == {}
