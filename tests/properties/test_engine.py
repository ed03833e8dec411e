"""What apps and providers send: registrations, answers, checkpoints and REST calls."""

import asyncio
import json
import logging
import math
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from ipaddress import ip_network

import pytest
from django.test import Client
from hypothesis import example
from hypothesis import strategies as st

from access.keys import add_key
from engine.addresses import AddressRule
from engine.dispatch.checkpoints import Checkpoint, save_checkpoints
from engine.dispatch.gateways import fetch, open_gateway_session, seal
from engine.dispatch.leases import Lease
from engine.dispatch.retries import RetryPolicy
from engine.http import open_session
from engine.protocol.gateways import Request, read_request
from engine.protocol.registration import InvalidRegistration, check_function
from engine.protocol.replies import Failure, Operation, Operations, read_reply
from engine.protocol.signing import signature_headers
from engine.protocol.wording import settings_in_words
from engine.syncing.attempts import SyncAttempt
from engine.syncing.register import register_app
from events import payloads
from events.endpoint import Refusal
from runs.error_chain import read_chain
from runs.models import App, Function, Run
from runs.usage import usage_of
from tests.properties.checks import assert_run_can_be_read, exactly, shown, undone
from tests.properties.inputs import DURATIONS, STRINGS, TIMES, bodies, for_any, mutants
from tests.support.engine import ERROR, SDK, Engine, errored, function, invoke, planned, ran, registration, signal, wait
from tests.support.server import SIGNING_KEY
from tests.support.upstream import Upstream

SIGNED = {"authorization": f"Bearer {SIGNING_KEY}"}
KEY = "event.data.id"
FUNCTIONS = [
    function(
        triggers=[{"event": "go", "expression": f"{KEY} > 0"}, {"cron": "TZ=Europe/Paris 0 9 * * 1", "jitter": "1m"}],
        cancel=[{"event": "stop", "if": f"{KEY} == async.data.id", "timeout": "1h"}],
        concurrency=[{"limit": 2, "key": KEY, "scope": "env"}],
        throttle={"limit": 5, "period": "1m", "burst": 2, "key": KEY},
        rateLimit={"limit": 5, "period": "1m", "key": KEY},
        timeouts={"start": "1h", "finish": "2h"},
        priority={"run": KEY},
    ),
    function(debounce={"period": "5s", "timeout": "1m", "key": KEY}, singleton={"mode": "cancel"}, idempotency=KEY),
    function(batchEvents={"maxSize": 1, "timeout": "5s", "key": KEY}, concurrency={"fn": [{"limit": 1}]}),
]
USAGE = {"id": "r1", "model": "small", "usage": {"input_tokens": 3, "output_tokens": 4, "cache_read_input_tokens": 1}}
METADATA = [{"kind": "inngest.ai", "op": "add", "scope": "step", "values": {"model": "small", "input_tokens": 3}}]
STEP = ran("a", USAGE) | {"timing": {"a": 10**18, "b": 10**6}, "metadata": METADATA, "opts": {"input": [1]}}
REQUEST = {"url": "http://127.0.0.1:1/v1?k=1", "headers": {"x-id": "1"}}
GATEWAYS = [
    {"id": "g", "op": "Gateway", "opts": {**REQUEST, "method": "post", "body": "text"}},
    {"id": "g", "op": "AIGateway", "opts": {**REQUEST, "format": "gemini", "auth_key": "secret", "body": {"n": 1}}},
]
DEFER = {"id": "d", "op": "DeferAdd", "opts": {"fn_slug": "shop-work", "input": {"id": 1}}}
CHAIN = ERROR | {"code": 7, "cause": {"name": "OSError", "message": "closed", "stack": "at f (node:net:1)"}}
ANSWERS = [
    [STEP, ran("b") | {"timing": {"a": 10**18, "b": 5}}],
    [errored("a", CHAIN)],
    [planned("a", parallelMode="race"), {"id": "b", "op": "Sleep", "name": "2026-03-12T14:05:00Z"}],
    [wait("a", "paid", f"{KEY} == async.data.id"), signal("b", "approve")],
    [invoke("a", "shop-work", {"id": 1}, "1h")],
    [DEFER, {"id": "e", "op": "RunComplete", "data": {"ok": True}}],
    GATEWAYS[:1],
    GATEWAYS[1:],
]
STREAMS = [
    {"status": 206, "headers": {"retry-after": "5"}, "body": '[{"id": "a", "op": "StepRun"}]'},
    {"status": 500, "body": ERROR, "noRetry": False, "retryAt": "2026-03-12T14:05:00Z"},
]
REPLIES = st.one_of(
    st.tuples(st.just(206), bodies(*ANSWERS)),
    st.tuples(st.just(201), bodies(*STREAMS)),
    st.tuples(st.sampled_from([200, 400, 500]), bodies(CHAIN, USAGE)),
)


@pytest.fixture
def fresh_engine(environment, caplog):
    """The engine survives a fault of its own by logging it and failing the run, which here must never be needed."""

    @contextmanager
    def fresh():
        caplog.clear()
        with undone():
            yield Engine(environment)
        assert not [record for record in caplog.records if record.levelno >= logging.ERROR], caplog.text

    return fresh


@for_any(200, mutants(*FUNCTIONS))
def test_a_function_is_refused_or_can_be_described(text):
    with suppress(payloads.InvalidJSON, InvalidRegistration):
        config = check_function(payloads.decode(payloads.queryable(text), dict))
        assert dict(settings_in_words(config))["Retries"]


@for_any(20, bodies(*(registration(one) for one in FUNCTIONS)))
def test_an_app_is_refused_or_its_functions_take_events(fresh_engine, body):
    with fresh_engine() as engine:
        with suppress(InvalidRegistration):
            register_app(engine.environment, body)
        engine.send("go", {"id": 1})
        engine.claim()
        assert len(exactly(shown("/api/syncs"))["items"]) == 1
        assert len(exactly(shown("/api/functions"))["items"]) == Function.objects.count()
        shown("/env/dev/apps/")


IN_BAND = {"app_id": "shop", "sdk_language": "py", "sdk_version": "0.5.19", "url": "http://shop.test/", "message": "no"}


def test_the_reply_to_a_sync_is_recorded_as_an_app_or_a_cause(environment):
    def answer(_):
        status, body = replies[-1]
        signature = signature_headers(body, SIGNING_KEY, int(time.time()), as_sent=True)
        return status, body, SDK | signature | {"x-inngest-sync-kind": "in_band"}

    async def ask(attempt):
        async with open_session() as http:
            return await attempt.ask(http)

    def sync(status, body):
        replies.append((status, body))
        with undone():
            attempt = SyncAttempt(environment.name, app.url)
            error = attempt.record(asyncio.run(ask(attempt))).error
            assert App.objects.exists() != bool(error)
            return error

    @for_any(20, st.sampled_from([200, 200, 500]), bodies(IN_BAND | {"functions": [function()]}))
    @example(500, b'{"message":' + b"[" * 5_000)
    def check(status, body):
        assert sync(status, body) or status == 200

    replies = []
    add_key(environment, "signing", SIGNING_KEY)
    with Upstream(answer) as app:
        assert not sync(200, json.dumps(IN_BAND | {"functions": []}).encode())
        check()


@for_any(200, REPLIES, st.sampled_from([*TIMES, *DURATIONS, *STRINGS]))
def test_any_answer_is_a_result_steps_or_a_failure(answer, retry_after):
    status, body = answer
    reply, now = read_reply(status, SDK | {"retry-after": retry_after}, body), datetime.now(UTC)
    if isinstance(reply, Failure):
        assert {"name", "message"} <= exactly(reply.error.text).keys()
        assert 0 < (RetryPolicy(None, lambda: 0).retry_at(0, now, reply.retry_after) - now).total_seconds() <= 86_400
    elif not isinstance(reply, Operations):
        exactly(reply.output)


@for_any(25, st.tuples(st.just(206), bodies(*ANSWERS)) | REPLIES)
def test_any_answer_is_saved(fresh_engine, answer):
    status, body = answer
    with fresh_engine() as engine:
        call = engine.start({"id": 1})
        for following in [call, *engine.answer(call, body, status)]:
            exactly(following.body if following.url else "null")
        assert_run_can_be_read(call.run_id)


@for_any(15, mutants([STEP, ran("b"), DEFER]))
def test_a_checkpoint_is_refused_or_saved(fresh_engine, text):
    try:
        steps = payloads.decode(text, list[Operation])
    except payloads.InvalidJSON:
        return
    with fresh_engine() as engine:
        call = engine.start(sdk="js:v4.0.0")
        (refusal,) = save_checkpoints([Checkpoint(engine.environment.id, call.run_id, call.generation, steps)])
        assert isinstance(refusal, Refusal | None), repr(refusal)
        assert engine.finish(call).status == "completed"


@for_any(150, mutants(*GATEWAYS))
def test_a_gateways_request_is_refused_or_can_be_stored(text):
    try:
        request = read_request(payloads.decode(text, Operation))
    except ValueError:
        return
    assert seal(request)
    assert "" not in request.secrets()
    assert exactly(request.summary())["method"] == request.method


@for_any(
    150, mutants(USAGE, {"steps": [USAGE, USAGE], "response": {"modelId": "small"}}), mutants(METADATA[0]["values"])
)
def test_usage_in_a_providers_reply_fits_its_columns(output, metadata):
    with suppress(payloads.InvalidJSON):
        usage = usage_of(output, {"inngest.ai": payloads.decode(payloads.queryable(metadata), object)})
        assert all(count is None or 0 <= count < 2**53 for count in (usage.input_tokens, usage.output_tokens))
        assert all(text == payloads.storable(text) for text in filter(None, (usage.model, usage.reply_id)))


def test_a_gateways_reply_is_a_result_or_an_error_that_hides_the_key():
    async def step_from(request):
        async with open_gateway_session(AddressRule([ip_network("127.0.0.1")])) as http:
            return (await fetch(http, "g", seal(request), Lease(math.inf))).items[0]

    @for_any(20, st.booleans(), st.sampled_from([200, 429]), bodies(USAGE | {"key": "hush-hush"}))
    def check(is_ai, status, body):
        replies.append((status, body, {"x-note": "\xff"}))
        step = asyncio.run(step_from(Request(is_ai, "POST", provider.url, {}, "{}", "hush-hush")))
        assert step.op == "StepRun" or (is_ai and b"hush-hush" not in bytes(step.error))
        assert exactly(payloads.exact(step.data)) is None or step.op == "StepRun"

    replies = []
    with Upstream(lambda _: replies.pop()) as provider:
        check()


@for_any(20, bodies([{"channel": "orders", "name": "status"}]))
@example(b'[{"channel": "caf\xe9", "name": "status"}]')
def test_realtime_takes_a_body_or_says_why_not(server, body):
    for path in ("token", "publish?channel=orders&topic=status"):
        response = server.http.post(f"/v1/realtime/{path}", content=body, headers=SIGNED)
        assert response.status_code in (200, 201) or (response.status_code == 400 and response.json()["error"])


PYTHON_STACK = (
    'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\nKeyError: 1\n\n'
    "The above exception was the direct cause of the following exception:\n\nValueError: declined"
)


@for_any(100, mutants(CHAIN, ERROR | {"stack": PYTHON_STACK}))
def test_any_error_is_a_short_chain_that_a_page_can_show(text):
    with suppress(payloads.InvalidJSON):
        payloads.decode(text, object)
        chain = read_chain(text)
        assert 1 <= len(chain) <= 11
        for error in chain:
            whole = "".join([error.name, error.code, error.message, *(line.text for line in error.stack_lines)])
            assert whole == payloads.storable(whole)
            assert len(whole) < 20_000


CANCELLATION = {"app_id": "shop", "function_id": "work", "if": f"{KEY} == 1", "started_before": "2026-03-12T14:05:00Z"}
CALLS = {
    "/v1/runs/{run}/metadata": {"metadata": METADATA, "target": {"step_id": "a", "step_index": 1, "step_attempt": 0}},
    "/v1/signals": {"signal": "approve", "data": {"by": "me"}},
    "/v1/cancellations": CANCELLATION | {"started_after": "2026-03-11T14:05:00Z"},
    "/invoke/shop-work": {"data": {"id": 1}, "user": {"id": 2}},
    "/api/functions/work/invoke": {"id": 1},
    "/api/runs/{run}/replay": {"payload": {"id": 2}},
    "/api/runs/{run}/dismiss": {"note": "known"},
    "/api/bulk": {"action": "cancel", "filter": {"status": ["waiting"], "last": "24h"}, "reason": "stuck"},
    "/api/webhooks": {"label": "Shop", "event_name": "shop", "name_path": "type", "id_path": "id"},
    "/api/alert-rules": {"kind": "failure_rate", "function": "work", "threshold": 0.5, "window": "15m", "min_runs": 3},
}


@pytest.mark.parametrize("path", CALLS)
def test_a_call_is_done_or_refused_with_its_cause(engine, path):
    call = engine.start({"id": 1})
    engine.answer(call, [signal("a", "approve")])
    if "/api/runs" in path:
        engine.pass_time(hours=2)
        engine.fail(*engine.claim())

    def post(body):
        with undone():
            return Client().post(path.format(run=Run.objects.get().id), body, "application/json")

    @for_any(8, bodies(CALLS[path]))
    def check(body):
        response = post(body)
        assert response.status_code < 300 or (response.status_code < 500 and response.json()["error"])

    assert post(CALLS[path]).status_code < 300
    assert "not valid JSON" in post(b'{"a": 1,}').json()["error"]
    for field, value in CALLS[path].items():
        if isinstance(value, str):
            assert all(post(CALLS[path] | {field: value + odd}).status_code < 500 for odd in ("\0", "\ud83d"))
    check()


def test_a_corrected_batch_is_refused_or_runs_as_it_was_typed(engine):
    engine.register(function(batchEvents={"maxSize": 2, "timeout": "5s"}))
    engine.send(), engine.send()
    run = engine.fail(*engine.claim())

    def replay(text):
        with undone():
            response = Client().post(f"/api/runs/{run.id}/replay", f'{{"payload":{text}}}', "application/json")
            if response.status_code >= 400:
                assert response.status_code < 500
                return None
            return [event["data"] for event in exactly(engine.claim()[0].body)["events"]]

    @for_any(10, mutants([{"id": 1, "items": [2.5]}, {"id": 2}]).filter(lambda text: "\\ud" not in text))
    def check(text):
        if (sent := replay(text)) and text != "null":
            kept = [data for data in exactly(text) if data is not None]
            assert sent == [{key: value for key, value in data.items() if key != "_inngest"} for data in kept]

    assert replay('[null, {"id": "2"}]') == [{"id": "2"}]
    check()
