import json

import pytest
from django.db import connection, transaction

from runs.actions.many import replay_runs
from runs.models import Attempt, Run
from runs.usage import NONE, Usage, total_usage, usage_of
from tests.support.engine import ERROR, errored
from tests.support.history import add_function, add_run, add_step

REPLY = {"id": "reply-1", "model": "small", "usage": {"prompt_tokens": 10, "completion_tokens": 2}}
CALL = {"usage": {"inputTokens": 5, "outputTokens": 1}, "response": {"id": "r", "modelId": "small"}}


@pytest.mark.parametrize(
    ("output", "usage"),
    [
        (REPLY, Usage("small", 10, 2, "reply-1:10:2")),
        ({"usage": {"input_tokens": 3, "cache_read_input_tokens": 7, "output_tokens": 2}}, Usage(None, 10, 2)),
        (
            {
                "modelVersion": "small",
                "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 1, "thoughtsTokenCount": 1},
            },
            Usage("small", 10, 2),
        ),
        ({"model": "embedder", "usage": {"prompt_tokens": 8, "total_tokens": 8}}, Usage("embedder", 8)),
        ({"steps": [CALL, CALL]}, Usage("small", 10, 2, "r:10:2")),
        (
            {"steps": [CALL, CALL], "totalUsage": {"inputTokens": 10, "outputTokens": 2}},
            Usage("small", 10, 2, "r:10:2"),
        ),
        ({"model": "a\0\ud83d", "usage": {"input_tokens": 1}}, Usage("a\ufffd\ufffd", 1)),
        ({"model": "Roadster", "usage": {"kilometres": 120}}, NONE),
        ({"history": [REPLY], "last": REPLY}, NONE),
        ([REPLY], NONE),
        ({"usage": "heavy", "steps": 3}, NONE),
        ({"usage": {"input_tokens": 2**70, "output_tokens": -1}}, NONE),
        ({"usage": {"input_tokens": True, "output_tokens": 1.5}}, NONE),
    ],
)
def test_an_output_counts_only_if_it_carries_a_providers_usage(output, usage):
    assert usage_of(json.dumps(output)) == usage


@pytest.mark.parametrize(
    ("attributes", "usage"),
    [
        (
            {"gen_ai.request.model": "alias", "gen_ai.response.model": "small", "gen_ai.usage.input_tokens": 4},
            Usage("small", 4),
        ),
        ({"gen_ai.usage.prompt_tokens": "4", "gen_ai.usage.completion_tokens": 2.0}, Usage(None, 4, 2)),
        ({"gen_ai.usage.input_tokens": 0, "llm.token_count.prompt": 9}, Usage(None, 0)),
        ({"gen_ai.request.model": "small"}, Usage("small")),
        ({"http.method": "GET"}, NONE),
    ],
)
def test_span_attributes_in_their_old_and_new_names(attributes, usage):
    assert usage_of(None, attributes) == usage


def result(step, output, metadata=None):
    notes = {"metadata": [{"kind": "inngest.ai", "op": "set", "values": metadata}]} if metadata else {}
    return {"id": step, "op": "StepRun", "name": step, "data": output, **notes}


def usage(run):
    steps = run.attempts.order_by("name", "number").values_list("name", "model", "input_tokens", "output_tokens")
    return (run.input_tokens, run.output_tokens), list(steps)


def test_metadata_and_the_output_of_one_step_count_once(engine):
    metadata = {"request_model": "large", "input_tokens": 30, "output_tokens": 6}
    (call,) = engine.answer(engine.start(), [result("ask", REPLY, metadata)])
    assert usage(engine.run(call)) == ((30, 6), [("ask", "large", 30, 6)])
    assert usage(engine.finish(call, REPLY))[0] == (30, 6)


def test_a_reply_that_a_later_step_passes_on_counts_once(engine):
    (call,) = engine.answer(engine.start(), [result("ask", REPLY)])
    (call,) = engine.answer(call, [result("save", REPLY)])
    (call,) = engine.answer(call, [result("then-ask", REPLY | {"id": "reply-2"})])
    assert usage(engine.run(call)) == (
        (20, 4),
        [("ask", "small", 10, 2), ("save", None, None, None), ("then-ask", "small", 10, 2)],
    )


def test_a_reply_counts_once_though_the_metadata_of_its_step_does_not_name_it(engine):
    (call,) = engine.answer(engine.start(), [result("ask", REPLY, {"input_tokens": 10, "output_tokens": 2})])
    (call,) = engine.answer(call, [result("save", REPLY)])
    assert usage(engine.run(call)) == ((10, 2), [("ask", "small", 10, 2), ("save", None, None, None)])


def test_a_run_has_no_total_once_none_of_its_own_steps_has_tokens(environment):
    function = add_function(environment)
    first, rerun = add_run(function, input_tokens=5), add_run(function)
    add_step(first, "emptied")
    add_step(rerun, "kept", kept_from=first, model="small", input_tokens=5)
    total_usage([first.id, rerun.id])
    assert [usage(run) for run in Run.objects.order_by("attempts__name")] == [
        ((None, None), [(name, None, None, None)]) for name in ("emptied", "kept")
    ]


def test_a_rerun_does_not_count_a_kept_reply_that_it_passes_on(engine):
    (call,) = engine.answer(engine.start(retries=0), [result("ask", REPLY)])
    (call,) = engine.answer(call, [errored("save")])
    replay_runs(Run.objects.filter(id=engine.fail(call).id), from_failed_step=True)
    (call,) = engine.claim()
    (call,) = engine.answer(call, [result("save", REPLY)])
    assert usage(engine.run(call))[0] == (None, None)


@pytest.mark.parametrize("span_reply", [None, "reply-1:10:2"])
def test_a_reply_counts_once_beside_the_span_of_its_call(engine, span_reply):
    (call,) = engine.answer(engine.start(), [result("ask", REPLY)])
    add_step(engine.run(call), "call", parent_key="ask", kind="span", input_tokens=10, reply_id=span_reply)
    total_usage([call.run_id])
    (call,) = engine.answer(call, [result("save", REPLY)])
    assert usage(engine.run(call))[0] == (10, None)


def test_two_calls_about_one_order_both_count(engine):
    call = engine.start()
    for step, tokens in (("draft", 10), ("check", 20)):
        (call,) = engine.answer(call, [result(step, {"id": "order-1", "usage": {"input_tokens": tokens}})])
    assert usage(engine.run(call))[0] == (30, None)


def test_an_attempt_that_failed_keeps_the_tokens_that_it_spent(engine):
    failure = result("ask", None, {"input_tokens": 7, "output_tokens": 1}) | {"op": "StepError", "error": ERROR}
    (call,) = engine.answer(engine.start(), [failure])
    (call,) = engine.answer(call, [result("ask", REPLY)])
    assert usage(engine.run(call)) == ((17, 3), [("ask", None, 7, 1), ("ask", "small", 10, 2)])


def test_a_plan_made_for_a_small_table_scans_no_large_run(environment):
    run = add_run(add_function(environment))
    add_step(run, "root")
    owners = {"run": run, "environment": environment, "function": run.function, "number": 1, "latest": True}
    with connection.cursor() as cursor, transaction.atomic():
        cursor.execute("ANALYZE runs_attempt; SET LOCAL plan_cache_mode = force_generic_plan")
        total_usage([run.id])
        parents = {f"agent-{n}": "root" for n in range(300)} | {f"call-{n}": f"agent-{n}" for n in range(300)}
        Attempt.objects.bulk_create(
            Attempt(step_key=key, parent_key=parent, input_tokens=1, **owners) for key, parent in parents.items()
        )
        scanned = "SELECT seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'runs_attempt'"
        before = cursor.execute(scanned).fetchone()
        total_usage([run.id])
        assert cursor.execute(scanned).fetchone() == before
    assert Run.objects.get().input_tokens == 300


def test_only_the_innermost_spans_count(engine):
    run = engine.finish(engine.start())
    spans = {"agent": (None, 12), "plain": ("agent", None), "first": ("plain", 5), "second": ("plain", 7)}
    spans |= {"own-parent": ("own-parent", 100), "hen": ("egg", None), "egg": ("hen", None), "chick": ("egg", 1000)}
    owners = {"run": run, "environment": run.environment, "function": run.function, "number": 1, "latest": True}
    Attempt.objects.bulk_create(
        Attempt(step_key=key, name=key, parent_key=parent, input_tokens=tokens, model=tokens and "small", **owners)
        for key, (parent, tokens) in spans.items()
    )
    for _ in range(2):
        total_usage([run.id])
        counted = Attempt.objects.exclude(model=None, input_tokens=None).values_list("name", "input_tokens")
        assert dict(counted) == {"first": 5, "second": 7, "own-parent": 100, "chick": 1000}
        assert Run.objects.values_list("input_tokens", "output_tokens").get() == (1112, None)
