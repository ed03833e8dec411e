"""The forms in which the Go, Kotlin and Elixir SDKs speak, written out from their source."""

import asyncio
import hmac
import json
import time

import pytest

from access.keys import add_key
from access.models import Key
from engine.dispatch.calls import Clients, make_call
from engine.http import open_session
from engine.protocol.canonical import canonical
from runs.models import App, Run
from tests.support.engine import SDK, data_of, function, invoke, registration, sent
from tests.support.scripted_app import ScriptedApp
from tests.support.upstream import Upstream

GO, KOTLIN, ELIXIR = "go:v0.16.0", "java:v0.2.2", "elixir:v0.2.1"


def go_step(op, **fields):
    unset = dict.fromkeys(("opts", "data", "error", "displayName"))
    return {"op": op, "id": "a", "name": "a", **unset, "timing": {"a": 0, "b": 0}, "userland": {"id": "a"}, **fields}


def test_go_spells_its_options_its_own_way(engine):
    limits = {"step": [{"limit": 1, "key": "event.data.k", "scope": "Env", "hash": ""}]}
    unset = {"priority": {"run": None}, "timeouts": {}, "checkpoint": {}}
    engine.start({"k": 1}, GO, concurrency=limits, Singleton={"key": "event.data.n", "mode": "skip"}, **unset)
    events = [engine.send(data={"k": 1, "n": 1}) for _ in range(2)]
    assert engine.claim() == []
    assert [engine.outcome(event).kind for event in events] == ["started", "singleton_busy"]
    engine.register(function(concurrency={}, Singleton=None, retries=None), sdk=GO)
    assert sent(*engine.claim())["ctx"]["max_attempts"] == 5


def test_go_syncs_in_band_with_a_line_break_that_it_has_not_signed(environment, client):
    add_key(environment, Key.Kind.SIGNING, "abcd")
    with ScriptedApp() as app:
        app.answer_in_band(
            "abcd", unsigned_ending=b"\n", functions=[function()], sdk_language="go", sdk_version="0.16.0"
        )
        assert client.post("/api/syncs", {"url": app.url}, content_type="application/json").status_code == 200
    assert App.objects.get().sdk == GO


def test_elixir_syncs_without_passing_on_the_id_or_naming_itself(server):
    def register(request):
        body = registration(function(on="elixir", app="ex"), app="ex", url=site.url, sdk=ELIXIR)
        server.http.post("/fn/register", json=body, headers={"Authorization": "Bearer signkey-prod-abcd1234"})
        return 200, {}

    with Upstream(register) as site:
        assert server.http.post("/api/syncs", json={"url": site.url}).json()["added"] == ["work"]


def test_go_is_kept_from_checkpointing(engine):
    call = engine.start(sdk=GO, checkpoint={})
    assert (call.url.query["stepId"], sent(call)["ctx"]["step_id"]) == ("step", "discovery")


def test_go_races_and_sleeps_until_a_time_in_the_past(engine):
    race = go_step("Sleep", opts={"duration": "-1m280ns", "parallelMode": "Race"})
    (call,) = engine.answer(engine.start(sdk=GO), [race, go_step("Sleep", id="b", opts={"duration": "1h0m0s"})])
    assert sent(call)["steps"] == {"a": None}


def test_go_reads_back_the_data_of_an_error_and_is_blamed_on_the_step(engine):
    error = {"name": "Step failed", "message": "declined", "data": 0}
    (call,) = engine.answer(engine.start(sdk=GO), [go_step("StepFailed", error=error)])
    assert sent(call)["steps"] == {"a": {"error": error}}
    assert engine.fail(call, {"message": "unhandled step error: declined"}).failed_step == "a"


def test_go_streams_the_value_itself(engine):
    def streamed(status, body, no_retry=False):
        return (
            b"  "
            + json.dumps(
                {"status": status, "body": body, "retryAt": None, "noRetry": no_retry, "headers": None}
            ).encode()
        )

    (call,) = engine.answer(engine.start(sdk=GO), streamed(206, [go_step("StepRun", data=1)]), 201)
    engine.answer(call, streamed(200, "42"), 201)
    assert engine.run(call).output == '"42"'
    engine.answer(call := engine.start(sdk=GO), streamed(500, "fatal", no_retry=True), 201)
    assert (engine.run(call).status, engine.run(call).error_message) == ("failed", "fatal")


def test_kotlin_gets_the_fields_that_it_needs_and_its_sent_events_bare(engine):
    call = engine.start(sdk=KOTLIN, cancel=[{"event": "stop", "timeout": '"6000s"'}])
    assert {type(sent(call)["ctx"][field]) for field in ("fn_id", "run_id", "env")} == {str}
    step = {"statusCode": "StepComplete", "error": None}
    (call,) = engine.answer(call, [{**step, "id": "a", "name": "a", "op": "StepRun", "data": {"sum": 3}}])
    (call,) = engine.answer(call, [{**step, "id": "b", "name": "b", "op": "Step", "data": {"event_ids": ["x"]}}], 206)
    call.state = None  # so that the next call is built from what was stored
    (call,) = engine.answer(call, [{"id": "c", "name": "nap", "op": "Sleep", "opts": {"duration": "0s"}}])
    assert sent(call)["steps"] == {"a": {"data": {"sum": 3}}, "b": {"event_ids": ["x"]}, "c": None}
    run = engine.fail(call, {"name": "com.inngest.NonRetriableError: no", "message": "no", "__serialized": True})
    assert run.error_type == "com.inngest.NonRetriableError"


def test_a_kotlin_step_error_has_no_name(engine):
    error = {"cause": None, "stackTrace": [{"methodName": "run"}], "message": "boom", "suppressed": []}
    (call,) = engine.answer(engine.start(sdk=KOTLIN, retries=0), [{"id": "a", "op": "StepError", "error": error}])
    assert sent(call)["steps"]["a"]["error"] == {**error, "name": "Error"}


def test_elixir_cancels_only_the_run_whose_field_matches(engine):
    config = {"id": "slugified-work", "triggers": [{"event": "go", "expression": None}], "concurrency": 2}
    engine.register({**function(cancel=[{"event": "stop", "match": "data.id"}]), **config}, sdk=ELIXIR)
    engine.send(data={"id": 1}), engine.send(data={"id": 2}), engine.send("stop", {"id": 2})
    assert [data_of(call) for call in engine.claim()] == [{"id": 1}]


def test_elixir_steps_are_bare_and_one_that_it_repeats_is_not_retried(engine):
    step = {"__struct__": "GeneratorOpCode", "op": "Step", "id": "86F7", "name": "a", "opts": None, "data": None}
    (call,) = engine.answer(engine.start(sdk=ELIXIR), [step], x_inngest_req_version="1")
    assert (sent(call)["steps"], sent(call)["version"]) == ({"86F7": None}, 1)
    assert engine.answer(call, [step]) == []
    assert engine.run(call).error_type == "StepRepeated"


def test_elixir_errors_and_invoke_timeouts(engine):
    assert engine.fail(engine.start(sdk=ELIXIR), "** (RuntimeError) boom").error_message == "** (RuntimeError) boom"
    engine.answer(engine.start(sdk=ELIXIR), [invoke("i", "shop-work", timeout="1s")])
    engine.pass_time(seconds=2)
    assert sent(*engine.claim())["steps"]["i"]["error"].keys() == {"name", "message", "error"}
    assert Run.objects.count() == 3


@pytest.mark.parametrize("sdk", [GO, KOTLIN, "inngest-kt:0.2.2", ELIXIR])
def test_each_gets_its_whole_state_and_the_signature_that_it_checks(engine, sdk):
    async def call_app(call):
        async with open_session() as http:
            await make_call(Clients(http, http), call)

    add_key(engine.environment, Key.Kind.SIGNING, "signkey-prod-abcd")
    with Upstream(lambda _: (200, None, SDK)) as site:
        steps = {"step": {"runtime": {"url": f"{site.url}/?fnId=work&step=step"}}}
        asyncio.run(call_app(engine.start({"b": 1.0, "a": "x" * 2_500_000}, sdk, steps=steps)))
    (request,) = site.requests
    signed = dict(part.split("=") for part in request.headers["x-inngest-signature"].split("&"))
    checked = canonical(request.body) if sdk == GO else request.body
    assert signed["s"] == hmac.new(b"abcd", checked + signed["t"].encode(), "sha256").hexdigest()
    assert 0 < time.time() - int(signed["t"]) < 300
    assert len(json.loads(request.body)["events"]) == 1
