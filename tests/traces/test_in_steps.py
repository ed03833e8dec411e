"""Spans from inside the steps of the real TypeScript SDK, with its extended traces."""

import json

from ulid import ULID

from runs.models import Attempt, Run
from sources.traces import store
from tests.support.spans import read, send, span
from tests.support.transfer import imported
from tests.support.waiting import wait_for

TRACED = """(() => {
    const { trace, context } = require('@opentelemetry/api');
    const { AsyncLocalStorageContextManager } = require('@opentelemetry/context-async-hooks');
    const { BasicTracerProvider } = require('@opentelemetry/sdk-trace-base');
    context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
    const provider = new BasicTracerProvider();
    // Version 3 extends only a provider that has this, as those of OpenTelemetry 1 do.
    provider.addSpanProcessor = (one) => provider._activeSpanProcessor._spanProcessors.push(one);
    trace.setGlobalTracerProvider(provider);
    return { middleware: [require('inngest/experimental').extendedTracesMiddleware({ behaviour: 'extendProvider' })] };
})()"""

FUNCTION = """fn({}, async ({ step, tracer, attempt }) => {
    const within = (name, work) => tracer.startActiveSpan(name, async (span) => {
        try { return await work(span) } finally { span.end() }
    });
    const pause = () => new Promise((resolve) => setTimeout(resolve, 20));
    await step.run('ask', () => within('agent', () => within('chat', async (span) => {
        span.setAttribute('gen_ai.usage.input_tokens', 7);
        await pause();
    })));
    await Promise.all(['left', 'right'].map((side) => step.run(side, () => within(`in ${side}`, pause))));
    await step.run('flaky', () => within(`try ${attempt}`, async () => {
        await pause();
        if (see(attempt) === 0) throw new Error('refused');
    }));
    return 'done';
})"""


def test_spans_nest_under_their_steps(ts):
    ts.sync(FUNCTION, client=TRACED)
    run = ts.play("completed")
    assert (run["output"], ts.seen) == ("done", [0, 1])

    def nesting():
        steps = ts.server.get(f"runs/{run['run_id']}")["steps"]
        names = {step["step_id"]: step["step_name"] for step in steps}
        parents = {step["step_name"]: names.get(step["parent_step_id"]) for step in steps if step["kind"] == "span"}
        return len(parents) >= 6 and all(parents.values()) and parents

    assert wait_for(nesting, 20) == {
        "agent": "ask",
        "chat": "agent",
        "in left": "left",
        "in right": "right",
        "try 0": "flaky",
        "try 1": "flaky",
    }
    assert ts.server.get(f"runs/{run['run_id']}")["input_tokens"] == 7


def test_an_event_key_does_not_open_the_route(server):
    assert server.http.post("/v1/traces/userland", json={}, headers={"authorization": "Bearer test"}).status_code == 401


def test_spans_in_any_order_reach_only_their_own_environments_run(engine):
    run_id = engine.start().run_id
    told = {"sdk.run.id": run_id, "inngest.step.hash": "f" * 40}
    refusals = []
    for one in (span(3, 2, told=told), span(2, 1, told=told), span(4, told={"sdk.run.id": "gone"})):
        store.store_step_spans(engine.environment.id, read(one), refusals.append)
    store.store_step_spans(engine.environment.id + 1, read(span(5, told=told)), refusals.append)
    # From a service that the step called, in the trace that the engine's call began.
    send(engine.environment, span(6, 3, trace=int(ULID.from_str(run_id))))

    parents = dict(Attempt.objects.filter(kind="span").values_list("name", "parent_key"))
    assert parents == {"span 2": "f" * 40, "span 3": f"{2:016x}", "span 6": f"{3:016x}"}
    assert (len(refusals), Run.objects.get().status) == (2, "running")


def test_a_files_spans_join_the_engines_run_as_live_ones_do(engine):
    run_id = engine.start().run_id
    trace = int(ULID.from_str(run_id))
    call = span(1, trace=trace, name="inngest.execution")
    call["scopeSpans"][0]["scope"] = {"name": "inngest", "version": "3.44.0"}  # which leaves the run due
    made_by_hand = {"traceID": "01-first", "spans": [{"spanID": "a", "startTime": 1}]}
    spans = {"resourceSpans": [call, span(2, 1, trace=trace)]}
    result = imported(engine.environment, json.dumps(spans), json.dumps(made_by_hand))

    run = Run.objects.get(id=run_id)
    assert (run.status, run.attempts.get(kind="span").name) == ("running", "span 2")
    assert (result.run_count, Run.objects.count()) == (2, 2)
