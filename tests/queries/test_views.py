"""The views say what the tables hold, and keep their indexes."""

import json
import random
from datetime import timedelta

from django.utils import timezone

from access.models import Environment
from events import payloads
from insights.queries import catalogue
from insights.queries.readers import reader_for
from runs.models import Run
from tests.support.history import add_function, add_run, add_step
from tests.support.queries import add_event, as_owner, rows_of


def test_a_step_is_its_last_attempt_and_a_kept_one_counts_once(environment):
    function = add_function(environment, "pay", "shop")
    function.slug = "shop-pay"
    function.save()
    failed = add_run(function, "failed")
    add_step(failed, "charge", status="failed", latest=False, input_tokens=5)
    add_step(failed, "charge", number=2, input_tokens=7, output='{"paid": 3}')
    add_step(failed, "Function code", status="failed", kind="function")
    rerun = add_run(function, replay_of=failed)
    add_step(rerun, "charge", None, kept_from=failed, started_at=None, output='{"paid": 3}')

    steps = "SELECT app_id, function_id, step_name, attempts, output->'paid' FROM function_steps ORDER BY kind"
    assert rows_of(environment, steps) == [
        ["shop", "pay", "Function code", "1", None],
        ["shop", "pay", "charge", "2", "3"],
    ]
    attempts = "SELECT run_id, attempt, status, input_tokens FROM step_attempts WHERE kind = 'run' ORDER BY attempt"
    assert rows_of(environment, attempts) == [[failed.id, "1", "failed", "5"], [failed.id, "2", "completed", "7"]]
    runs = "SELECT run_id, app_id, function_id, replay_of FROM function_runs ORDER BY status"
    assert rows_of(environment, runs) == [[rerun.id, "shop", "pay", failed.id], [failed.id, "shop", "pay", None]]


def test_no_output_makes_a_query_fail(environment):
    pieces = [r"\u0000", r"\ud83d", r"\uDE00", r"\uD83D\ude00", r"\\", r"\"", "u0000", "1e999999", "é"]
    choose = random.Random(1).choices
    strings = ['"' + "".join(choose(pieces, k=4)) + '"' for _ in range(150)]
    outputs = [f'{{"a": [{one}, {2**70}, -1.5e3, true], {one}: null}}' for one in strings]
    outputs += ['{"n": -1.5E+999999, "s": "\\"1e999999", "kept": 1e2}', f'{{"n": 0.{"1" * 20_000}}}']
    expected = [json.loads(payloads.queryable(output)) for output in outputs]
    for output in ("1e999999", "9" * 140_000, "[" * 40_000 + "]" * 40_000, "not JSON"):
        outputs.append(output)
        expected.append(output[:20_000])
    run = add_run(add_function(environment), output=r'"\u0000"')
    for place, output in enumerate(outputs):
        add_step(run, f"{place:03}", output=output)

    shortened = "CASE jsonb_typeof(output) WHEN 'string' THEN to_jsonb(left(output #>> '{}', 20000)) ELSE output END"
    rows = rows_of(environment, f"SELECT {shortened} FROM function_steps ORDER BY step_name")
    assert [json.loads(cell) for (cell,) in rows] == expected
    assert rows_of(environment, "SELECT output #>> '{}' FROM function_runs") == [["\ufffd"]]


def test_payload_keys_are_recent_own_and_readable_by_their_expressions(environment):
    add_event(environment, "order", {"id": 7, "note": None, "it's": {"a\\b": True}})
    add_event(environment, "order", {"id": None, "items": [1]})
    add_event(environment, "order", {"retired": 1}, received_at=timezone.now() - timedelta(days=40))
    add_event(Environment.objects.create(name="other"), "order", {"secret": 1})
    keys = catalogue.payload_keys(environment)
    types = {"id": "number", "it's": "object", "it's.a\\b": "boolean", "items": "array", "note": "null"}
    assert {key.path: key.type for key in keys} == types
    sql = f"SELECT {', '.join(key.expression for key in keys)} FROM events WHERE data ? 'note'"
    assert rows_of(environment, sql) == [["7", '{"a\\\\b": true}', "true", None, None]]


def scans_in(plan):
    """How each large table is read: by which index, and on which of its columns."""
    found = {scan for inner in plan.get("Plans", ()) for scan in scans_in(inner)}
    if plan["Node Type"] == "Seq Scan" and plan["Relation Name"] in ("events_event", "runs_run", "runs_attempt"):
        found.add((plan["Relation Name"], "whole"))
    elif not plan.get("Index Name", "runs_app").startswith(("runs_app", "app_", "runs_function", "function_")):
        found.add((plan["Index Name"], plan.get("Index Cond", "").count(" AND ") + ("Index Cond" in plan)))
    return found


def test_bounded_queries_use_the_same_indexes_as_on_the_bare_tables(environment):
    functions = [add_function(environment, f"job-{number}").id for number in range(10)]
    as_owner("TRUNCATE events_event, runs_run, runs_attempt")  # dead rows of other tests would sway the plans
    add_run(add_function(Environment.objects.create(name="other")))
    as_owner(
        """
        INSERT INTO runs_run (id, event_id, environment_id, function_id, source, status, queued_at, ended_at)
        SELECT n, n, %s, (%s::int[])[1 + mod(n, 10)], 'json', 'completed', at, at
        FROM generate_series(1, 4000) n, LATERAL (SELECT now() - n * interval '1 day' AS at) AS times
        """,
        environment.id,
        functions,
    )
    as_owner(
        """
        INSERT INTO events_event (id, environment_id, received_at, ts, name, origin, payload, data)
        SELECT id, environment_id, queued_at, 0, function_id, 'sample', '{}', '{}' FROM runs_run;
        INSERT INTO runs_attempt (run_id, step_key, number, latest, environment_id, function_id, name, kind, status, started_at)
        SELECT id, 'a', 1, true, environment_id, function_id, 'a', 'run', status, queued_at FROM runs_run;
        ANALYZE events_event, runs_app, runs_function, runs_run, runs_attempt
        """  # noqa: E501
    )
    assert Run.objects.count() == 4001
    own, lately = f"environment_id = {environment.id}", "> now() - interval '3 days'"
    function = "JOIN runs_function f ON f.id = function_id AND key = 'job-1'"
    pairs = {
        f"events WHERE created_at {lately}": f"events_event WHERE {own} AND received_at {lately}",
        "events WHERE created_at >= current_date - 2": f"events_event WHERE {own} AND received_at >= current_date - 2",
        f"function_runs WHERE ended_at {lately}": f"runs_run WHERE {own} AND ended_at {lately}",
        "function_runs WHERE function_id = 'job-1'": f"runs_run {function} WHERE {own}",
        f"function_steps WHERE function_id = 'job-1' AND started_at {lately}": (
            f"runs_attempt {function} WHERE {own} AND latest AND started_at {lately}"
        ),
        f"function_runs JOIN step_attempts USING (run_id) JOIN events USING (event_id) WHERE queued_at {lately}": (
            "runs_run r JOIN runs_attempt s ON s.run_id = r.id JOIN events_event e ON e.id = r.event_id"
            f" WHERE r.{own} AND r.queued_at {lately}"
        ),
    }
    with reader_for(environment, "", "UTC", 15) as reader:
        for on_views, on_tables in pairs.items():
            (plan,) = reader.execute(f"EXPLAIN (FORMAT JSON) SELECT * FROM {on_views}").fetchone()[0]
            (bare,) = as_owner(f"EXPLAIN (FORMAT JSON) SELECT * FROM {on_tables}")[0][0]
            assert scans_in(plan["Plan"]) == scans_in(bare["Plan"]), on_views
            assert {how for _, how in scans_in(plan["Plan"])} in ({1}, {2}, {1, 2}), on_views
