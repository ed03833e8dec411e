"""Compares the times and plans of queries on the Insights views with the same on the bare tables."""

import re
from collections.abc import Iterator
from functools import partial

import httpx
import psycopg

from bench.pages import history_sizes
from bench.report import Options, Row, medians, run, seconds_of
from bench.stage import Stage, seeded_stage

DAY, HOURS = "> now() - interval '1 day'", "> now() - interval '6 hours'"
OF_FUNCTION = "JOIN runs_function f ON f.id = function_id AND key = 'process-payment'"
# Each: its label, the query on the views, and the query that someone who knew the tables would write.
PAIRS = [
    (
        "Events by time",
        f"SELECT event_name, count(*) FROM events WHERE created_at {DAY} GROUP BY 1",
        f"SELECT name, count(*) FROM events_event WHERE {{own}} AND received_at {DAY} GROUP BY 1",
    ),
    (
        "Events by name and date",
        "SELECT count(data->'total') FROM events WHERE event_name = 'order/placed' AND created_at >= current_date - 1",
        "SELECT count(data->'total') FROM events_event"
        " WHERE {own} AND name = 'order/placed' AND received_at >= current_date - 1",
    ),
    (
        "Runs by time",
        f"SELECT status, count(*) FROM function_runs WHERE ended_at {DAY} GROUP BY 1",
        f"SELECT status, count(*) FROM runs_run WHERE {{own}} AND ended_at {DAY} GROUP BY 1",
    ),
    (
        "Runs by function",
        "SELECT avg(active_ms) FROM function_runs WHERE function_id = 'daily-report'",
        "SELECT avg(active_ms) FROM runs_run JOIN runs_function f ON f.id = function_id"
        " WHERE {own} AND key = 'daily-report'",
    ),
    (
        "Runs by function and time",
        f"SELECT avg(active_ms) FROM function_runs WHERE function_id = 'process-payment' AND queued_at {DAY}",
        f"SELECT avg(active_ms) FROM runs_run {OF_FUNCTION} WHERE {{own}} AND queued_at {DAY}",
    ),
    (
        "Steps by function and time",
        "SELECT step_name, avg(duration_ms) FROM function_steps"
        f" WHERE function_id = 'process-payment' AND started_at {DAY} GROUP BY 1",
        f"SELECT s.name, avg(duration_ms) FROM runs_attempt s {OF_FUNCTION}"
        f" WHERE {{own}} AND latest AND started_at {DAY} GROUP BY 1",
    ),
    (
        "Attempts by time",
        f"SELECT function_id, sum(duration_ms) FROM step_attempts WHERE started_at {HOURS} GROUP BY 1",
        "SELECT key, sum(duration_ms) FROM runs_attempt JOIN runs_function f ON f.id = function_id"
        f" WHERE {{own}} AND started_at {HOURS} GROUP BY 1",
    ),
    (
        "Runs joined to steps",
        "SELECT step_name, count(*) FROM function_runs JOIN function_steps USING (run_id)"
        f" WHERE queued_at {HOURS} GROUP BY 1",
        "SELECT name, count(*) FROM runs_run r JOIN runs_attempt ON run_id = r.id"
        f" WHERE r.{{own}} AND latest AND r.queued_at {HOURS} GROUP BY 1",
    ),
    (
        "Events, runs and attempts",
        "SELECT data->>'user_id', max(attempt) FROM events JOIN function_runs USING (event_id)"
        f" JOIN step_attempts USING (run_id) WHERE event_name = 'order/placed' AND created_at {HOURS} GROUP BY 1",
        "SELECT data->>'user_id', max(number) FROM events_event e JOIN runs_run r ON r.event_id = e.id"
        " JOIN runs_attempt ON run_id = r.id"
        f" WHERE e.{{own}} AND e.name = 'order/placed' AND received_at {HOURS} GROUP BY 1",
    ),
]
LARGE_SCANS = re.compile(
    r"(?:using|Index Scan on) ((?:run|attempt|event)_\w+|\w+_(?:run|attempt|event)_pkey)"
    r"|(Seq Scan on (?:runs_run|runs_attempt|events_event))"
)
READER = "SELECT id, insights_private.role_prefix() || 'reader_' || id FROM access_environment WHERE name = 'dev'"


def ask(stage: Stage, sql: str) -> httpx.Response:
    return stage.http.post("/api/insights", json={"sql": sql})


def time_statement(database: psycopg.Connection, sql: str) -> float:
    return 1000 * seconds_of(lambda: database.execute(sql, prepare=False).fetchall())


def scans_of(database: psycopg.Connection, sql: str) -> str:
    plan = "\n".join(line for (line,) in database.execute(f"EXPLAIN {sql}"))
    return ", ".join(sorted({f"`{''.join(scan)}`" for scan in LARGE_SCANS.findall(plan)}))


def measure(options: Options) -> Iterator[Row]:
    """Both sides run on one process and one open connection, so that only the views and row security differ."""
    _, runs = history_sizes(options)
    settings = {"autocommit": True, "options": "-c max_parallel_workers_per_gather=0 -c work_mem=32MB"}
    with (
        seeded_stage(runs, options.keep) as stage,
        psycopg.connect(stage.database_url, **settings) as reader,
        psycopg.connect(stage.database_url, **settings) as owner,
    ):
        ask(stage, "SELECT 1").raise_for_status()  # which makes the environment's role
        environment_id, role = owner.execute(READER).fetchone()
        reader.execute(f"SET SESSION AUTHORIZATION {role}; SET search_path = insights")
        for label, on_views, on_tables in PAIRS:
            sides = [(reader, on_views), (owner, on_tables.format(own=f"environment_id = {environment_id}"))]
            ours, bare = medians(2 * options.rounds + 1, *(partial(time_statement, *side) for side in sides))
            scans, bare_scans = (scans_of(*side) for side in sides)
            plan = "the same plan" if scans == bare_scans else bare_scans
            yield Row(f"{label}, on {runs:,} runs, by {scans}", ours, "ms", bare, f"ms on the tables, by {plan}")


if __name__ == "__main__":
    run(__doc__, insights=measure)
