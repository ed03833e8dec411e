"""Steps, with the real TypeScript SDK: version 4 and the last of 3."""

import json

import pytest

from tests.support.upstream import Upstream
from tests.support.waiting import wait_for


def steps(run):
    return [(step["step_name"], step["status"], len(step["attempts"])) for step in run["steps"]]


def test_steps_run_once_in_order(ts):
    ts.sync("fn({}, async ({step}) => { for (const n of [0, 1, 2]) await note(step, n); return 'done' })")
    assert ts.play("completed")["output"] == "done"
    assert ts.seen == [0, 1, 2]
    assert len(ts.calls) == (1 if ts.major == 4 else 4)  # version 4 checkpoints unless told not to


@pytest.mark.parametrize("checkpointing", ["true", "{bufferedSteps: 2}", "false"])
def test_checkpoints_mix_with_retries_sleeps_and_parallel_steps(ts, checkpointing):
    ts.sync(
        """fn({checkpointing: %s}, async ({step, attempt}) => {
            for (const n of [1, 2, 3]) await note(step, n, `a${n}`);
            await step.run('flaky', () => { if (see(`try ${attempt}`) === 'try 0') throw new Error('refused') });
            await step.sleep('nap', 50);
            const parts = await Promise.all([note(step, 9, 'x'), note(step, 9, 'y')]);
            return await note(step, parts.length, 'last');
        })""".replace("%s", checkpointing)
    )
    run = ts.play("completed")
    assert (run["output"], ts.seen) == (2, [1, 2, 3, "try 0", "try 1", 9, 9, 2])
    assert sorted(steps(run)) == [
        (name, "completed", 2 if name == "flaky" else 1)
        for name in ["a1", "a2", "a3", "flaky", "last", "nap", "x", "y"]
    ]


def test_a_checkpoint_is_committed_while_the_call_goes_on_and_a_cancel_stops_that_call(ts4, server):
    ts4.sync("""fn({}, async ({step}) => {
        for (let n = 0; n < 900; n++) await step.run('tick', () => new Promise((go) => setTimeout(go, 50, see(n))));
    })""")
    run_id = server.run_of(ts4.send(), "running")["run_id"]
    wait_for(lambda: len(server.get(f"runs/{run_id}")["steps"]) >= 2)
    saved = len(server.http.post(f"/api/runs/{run_id}/cancel").json()["steps"])
    wait_for(lambda: len(ts4.seen) > saved)
    wait_for(lambda: 400 in ts4.statuses)
    assert (len(server.run(run_id, "cancelled")["steps"]), len(ts4.seen), len(ts4.calls)) == (saved, saved + 1, 1)


def test_errors_choose_their_retries_and_reach_on_failure(ts):
    ts.sync("""fn({retries: 5, onFailure: ({step, error}) => note(step, error.message)}, ({step, attempt}) =>
        step.run('charge', () => {
            see(Date.now());
            throw attempt ? new sdk.NonRetriableError('declined') : new sdk.RetryAfterError('busy', '1s');
        }))""")
    run = ts.play("failed")
    assert (run["failed_step"], run["error_message"], steps(run)) == ("charge", "declined", [("charge", "failed", 2)])
    wait_for(lambda: len(ts.seen) == 3)
    assert (ts.seen[1] - ts.seen[0] >= 990, ts.seen[2]) == (True, "declined")


def test_invoke_gives_the_result_or_the_error(ts):
    ts.sync("""
        const halve = fn({id: 'halve', triggers: []}, ({event}) => {
            if (event.data.n % 2) throw new sdk.NonRetriableError('odd');
            return event.data.n / 2;
        });
        const slow = fn({id: 'slow', triggers: []}, ({step}) => step.sleep('nap', '1h'));
        fn({}, ({step}) => Promise.all([
            step.invoke('even', {function: halve, data: {n: 42}}),
            step.invoke('odd', {function: halve, data: {n: 3}}).catch((error) => error.message),
            step.invoke('slow', {function: slow, timeout: '1s'}).catch((error) => error.name),
        ]))""")
    assert ts.play("completed")["output"] == [21, "odd", "InngestInvokeTimeoutError"]


def test_runs_talk_through_events_and_signals(ts):
    ts.sync("""
        fn({}, ({step}) => Promise.all([
            step.waitForSignal('approval', {signal: event('ok'), timeout: '1m', onConflict: 'fail'}),
            step.waitForSignal('silence', {signal: event('never'), timeout: '1s', onConflict: 'fail'}),
            step.waitForEvent('paid', {event: event('paid'), match: 'data.order', timeout: '1m'}).then((e) => e.data),
            step.sendEvent('ask', {name: event('asked')}).then((sent) => sent.ids.length),
        ]));
        fn({id: 'answer', triggers: [{event: event('asked')}]}, async ({step}) => {
            await step.sendSignal('approve', {signal: event('ok'), data: {by: 'ops'}});
            await step.sendEvent('pay', [1, 7].map((order) => ({name: event('paid'), data: {order}})));
        })""")
    approval, silence, paid, count = ts.play("completed", {"order": 7})["output"]
    assert (approval["data"], silence, paid, count) == ({"by": "ops"}, None, {"order": 7}, 1)


def test_a_race_goes_on_without_its_loser(ts4):
    ts4.sync("""fn({}, async ({step, group}) => {
        const winner = await group.parallel(() => Promise.race([step.sleep('slow', '1h'), note(step, 'fast', 'fast')]));
        await note(step, `after ${winner}`);
    })""")
    ts4.send()
    wait_for(lambda: ts4.seen == ["fast", "after fast"])


def test_streamed_replies_are_unwrapped(ts):
    source = "fn({}, async ({step}) => { await step.sleep('nap', 1); return note(step, 'é \"quoted\"') })"
    ts.sync(source, streaming=True if ts.major == 4 else "force")
    assert ts.play("completed")["output"] == 'é "quoted"'
    wait_for(lambda: 201 in ts.statuses, 5)


def test_state_too_large_for_a_call_is_fetched(ts):
    ts.sync("""fn({}, async ({step, events}) => {
        const parts = [];
        for (const letter of 'ab') parts.push(await step.run('big', () => (see(letter), letter.repeat(3e6))));
        await step.sleep('nap', 1);
        return [parts.map((part) => part.length), events.length];
    })""")
    assert (ts.play("completed")["output"], ts.seen) == ([[3_000_000] * 2, 1], ["a", "b"])


def test_step_fetch_gives_any_response_and_shows_no_header(ts, server):
    with Upstream(lambda request: (418, b"caf\xc3\xa9 " + request.body, {"x-tea": "green"})) as site:
        ts.sync("""fn({}, async ({step, event}) => {
            const options = {method: 'PUT', body: 'milk', headers: {authorization: 'Bearer hush'}};
            const response = await step.fetch(`${event.data.url}/pot?token=` + 'hush', options);
            return [response.status, response.headers.get('x-tea'), await response.text()];
        })""")
        run = ts.play("completed", {"url": site.url})
    assert run["output"] == [418, "green", "café milk"]
    (request,) = site.requests
    assert (request.method, request.path, request.headers["authorization"]) == ("PUT", "/pot?token=hush", "Bearer hush")
    assert (run["steps"][0]["kind"], "hush" in json.dumps(run)) == ("fetch", False)


def test_the_ai_gateway_retries_a_provider_that_is_busy(ts):
    reply = {"model": "small-2", "content": [{"text": "hello"}], "usage": {"input_tokens": 9, "output_tokens": 2}}
    answers = iter([(503, {"error": "busy"}), (200, reply)])
    with Upstream(lambda _: next(answers)) as provider:
        ts.sync("""fn({}, async ({step, event}) => {
            const model = step.ai.models.anthropic({model: 'small', apiKey: 'hush', baseUrl: event.data.url});
            const reply = await step.ai.infer('ask', {model, body: {messages: []}});
            return reply.content[0].text;
        })""")
        run = ts.play("completed", {"url": provider.url})
    assert (run["output"], steps(run)) == ("hello", [("ask", "completed", 2)])
    assert [request.headers["x-api-key"] for request in provider.requests] == ["hush"] * 2
    assert json.loads(provider.requests[0].body)["model"] == run["steps"][0]["input"]["body"]["model"] == "small"
    assert (run["steps"][0]["attempts"][1]["model"], run["input_tokens"], run["output_tokens"]) == ("small-2", 9, 2)


def test_the_usage_that_the_sdk_reads_from_spans_is_counted_once(ts4):
    ts4.sync(
        """const {trace, context} = require('@opentelemetry/api');
        const {AsyncLocalStorageContextManager} = require('@opentelemetry/context-async-hooks');
        context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
        fn({}, ({step}) => step.run('ask', () => {
            const attributes = {
                'gen_ai.request.model': 'small', 'gen_ai.usage.input_tokens': 9, 'gen_ai.usage.output_tokens': 2,
            };
            for (const name of ['first', 'second']) trace.getTracer('model').startSpan(name, {attributes}).end();
            return {usage: {input_tokens: 9, output_tokens: 2}};
        }))""",
        client="""(require('@opentelemetry/api').trace.setGlobalTracerProvider(
            new (require('@opentelemetry/sdk-trace-base').BasicTracerProvider)()), {})""",
    )
    run = ts4.play("completed")
    assert (run["steps"][0]["attempts"][0]["model"], run["input_tokens"], run["output_tokens"]) == ("small", 18, 4)


def test_metadata_lands_on_its_step_or_run(ts4, server):
    ts4.sync(
        """fn({}, async ({step}) => {
            await step.run('first', () => client.metadata.set({tokens: 12}, 'cost'));
            await step.run('second', async () => {
                await client.metadata.run().set({customer: '<b>Zoë</b>'});
                await client.metadata.step('first').set({checked: true}, 'review');
            });
        })""",
        client="{middleware: [require('inngest/experimental').metadataMiddleware()]}",
    )
    run = ts4.play("completed")
    assert run["metadata"] == {"userland.default": {"customer": "<b>Zoë</b>"}}
    assert run["steps"][0]["metadata"] == {"userland.cost": {"tokens": 12}, "userland.review": {"checked": True}}
    assert "&lt;b&gt;Zoë" in server.http.get(f"/env/dev/runs/{run['run_id']}/?tab=metadata").text


@pytest.mark.parametrize(("ending", "status"), [("return 1", "completed"), ("throw new Error('late')", "failed")])
def test_deferred_functions_start_when_the_run_ends_unless_aborted(ts4, ending, status):
    ts4.sync(
        """const later = require('inngest/experimental').createDefer(client, {id: 'later'}, ({step, event}) =>
            note(step, event.data));
        functions.push(later);
        fn({retries: 0}, async ({step, defer}) => {
            const dropped = defer('dropped', {function: later, data: {n: 1}});
            await note(step, 'working');
            await step.sleep('nap', 1);
            dropped.abort();
            defer('kept', {function: later, data: {n: 2}});
            %s;
        })""".replace("%s", ending)
    )
    run = ts4.play(status)
    assert run["error_message"] == (None if status == "completed" else "late")
    wait_for(lambda: len(ts4.seen) > 1)
    assert ts4.seen == ["working", {"n": 2}]


def test_flow_control_is_read_as_this_sdk_writes_it(ts, server):
    ts.sync("""
        const on = (id, config, handler) => fn({id, triggers: [{event: event(id)}], ...config}, handler);
        let busy = 0;
        on('limited', {concurrency: 1, priority: {run: 'event.data.n'}, throttle: {limit: 9, period: '1s'}}, ({step}) =>
            step.run('busy', async () => { see(++busy); await new Promise((go) => setTimeout(go, 30)); busy-- }));
        on('batch', {batchEvents: {maxSize: 3, timeout: '1m'}}, ({events}) => events.length);
        on('debounce', {debounce: {period: '1s', timeout: '5s'}}, ({event}) => event.data.n);
        on('rate', {rateLimit: {limit: 1, period: '1h'}}, () => 1);
        on('once', {idempotency: 'event.name'}, () => 1);
        on('single', {singleton: {key: 'event.name', mode: 'skip'}, timeouts: {start: '1m', finish: '1s'},
                      cancelOn: [{event: event('stop'), match: 'data.n', timeout: '1h'}]},
           ({step}) => step.sleep('nap', '1h'));
        fn({id: 'cron', triggers: [{cron: 'TZ=Europe/Paris 0 3 29 2 *'}]}, () => 1)""")
    names = ["limited", "batch", "debounce", "rate", "once", "single"]
    body = [{"name": ts.event(name), "data": {"n": n}} for name in names for n in range(3)]
    ids = server.http.post("/e/test", json=body).json()["ids"]
    last = dict(zip(names, ids[2::3], strict=True))
    kinds = [server.routed(last[name])["outcomes"][0]["outcome"] for name in ("rate", "once", "single")]
    assert kinds == ["rate_limited", "duplicate", "singleton_busy"]
    assert server.run_of(last["batch"], "completed")["output"] == 3
    assert "finish timeout" in server.run_of(ids[-3], "cancelled")["cancel_reason"]
    wait_for(lambda: server.routed(last["debounce"])["runs"])
    assert server.run_of(last["debounce"], "completed")["output"] == 2
    wait_for(lambda: len(ts.seen) == 3)
    assert ts.seen == [1, 1, 1]
