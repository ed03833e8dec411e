"""Compares queries on the Insights views with the same on the bare tables, and times the engine beside them."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import httpx
import psycopg

from console.postgres import database_url
from insights.queries.templates import TEMPLATES
from tests.support.directories import scratch_directory
from tests.support.server import SIGNING_KEY, STEPWELL, Server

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
# The worst case: it holds a snapshot and a core for the whole time limit.
ENDLESS = "SELECT count(*) FROM step_attempts a, function_runs b WHERE a.step_name < b.status"
STREAMS = {"the templates": [template.sql for template in TEMPLATES], "endless queries": [ENDLESS]}


def ask(http: httpx.Client, sql: str) -> httpx.Response:
    return http.post("/api/insights", json={"sql": sql})


def measure(database: psycopg.Connection, sql: str) -> tuple[float, list[str]]:
    plan = "\n".join(line for (line,) in database.execute(f"EXPLAIN {sql}"))
    began = time.perf_counter()
    database.execute(sql, prepare=False).fetchall()
    return 1000 * (time.perf_counter() - began), sorted({"".join(scan) for scan in LARGE_SCANS.findall(plan)})


def compare_plans(url: str, rounds: int) -> None:
    """Both sides run on one process and one open connection, so that only the views and row security differ."""
    options = {"autocommit": True, "options": "-c max_parallel_workers_per_gather=0 -c work_mem=32MB"}
    with psycopg.connect(url, **options) as reader, psycopg.connect(url, **options) as owner:
        names = (
            "SELECT id, insights_private.role_prefix() || 'reader_' || id FROM access_environment WHERE name = 'dev'"
        )
        environment_id, role = owner.execute(names).fetchone()
        reader.execute(f"SET SESSION AUTHORIZATION {role}; SET search_path = insights")
        print(f"{'Median milliseconds':30}{'Views':>8}{'Tables':>8}{'Ratio':>7}  Large tables are read by")
        for label, on_views, on_tables in PAIRS:
            sides = [(reader, on_views), (owner, on_tables.format(own=f"environment_id = {environment_id}"))]
            views, tables = zip(*([measure(*side) for side in sides] for _ in range(rounds)), strict=True)
            ours, bare = (statistics.median(ms for ms, _ in side) for side in (views, tables))
            scans, bare_scans = (", ".join(side[0][1]) for side in (views, tables))
            verdict = "the same" if scans == bare_scans else f"BUT BARE: {bare_scans}"
            print(f"{label:30}{ours:8.1f}{bare:8.1f}{ours / bare:7.1f}  {scans}; {verdict}", flush=True)


def time_templates(server: Server, rounds: int) -> None:
    print("\nMedian milliseconds through the API")
    for title, sql in [("SELECT 1", "SELECT 1"), *((template.title, template.sql) for template in TEMPLATES)]:
        times = [ask(server.http, sql).raise_for_status().elapsed.total_seconds() for _ in range(rounds)]
        print(f"{title:30}{1000 * statistics.median(times):8.0f}", flush=True)


@contextmanager
def stream(server: Server, queries: list[str], statuses: Counter[int]) -> Iterator[None]:
    """One query after another, with no pause."""
    stopping = threading.Event()

    def keep_asking() -> None:
        with httpx.Client(base_url=server.url, timeout=30, trust_env=False) as http:
            for sql in cycle(queries):
                statuses[ask(http, sql).status_code] += 1
                if stopping.is_set():
                    return

    asker = threading.Thread(target=keep_asking)
    asker.start()
    try:
        yield
    finally:
        stopping.set()
        asker.join()


def time_engine(server: Server, runs: int) -> tuple[float, float]:
    def load(arguments: str) -> dict[str, float]:
        command = [sys.executable, Path(__file__).with_name("engine_load.py"), "--server", server.url]
        return json.loads(subprocess.run([*command, *arguments.split()], stdout=subprocess.PIPE, check=True).stdout)

    return load(f"throughput --runs {runs}")["steps_per_s"], load("latency --runs 50 --steps 10")["p50_ms"]


def compare_pace(server: Server, rounds: int, runs: int) -> None:
    figures: dict[str, list[tuple[float, float]]] = {name: [] for name in ("nothing", *STREAMS)}
    statuses: dict[str, Counter[int]] = {name: Counter() for name in figures}
    for _ in range(rounds):
        figures["nothing"].append(time_engine(server, runs))
        for name, queries in STREAMS.items():
            with stream(server, queries, statuses[name]):
                figures[name].append(time_engine(server, runs))
    medians = {name: [statistics.median(one) for one in zip(*own, strict=True)] for name, own in figures.items()}
    alone_steps, alone_ms = medians["nothing"]
    print(f"\n{'The engine beside':20}{'Steps/s':>9}{'Pace':>6}{'10 steps, ms':>14}{'Pace':>6}  Answers by status")
    for name, (steps, ms) in medians.items():
        print(f"{name:20}{steps:9,.0f}{steps / alone_steps:6.0%}{ms:14.1f}{alone_ms / ms:6.0%}  {dict(statuses[name])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, help="a seeded one; timing the engine adds runs to it")
    parser.add_argument("--runs", type=int, default=2_000_000, help="to seed, if there is no such directory yet")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--load", type=int, default=5_000, help="runs in one timing of the engine; 0 leaves it out")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = arguments.data_dir or stack.enter_context(scratch_directory()) / "data"
        if not folder.exists():
            subprocess.run([STEPWELL, "seed", "--runs", str(arguments.runs), "--data-dir", folder], check=True)
        options = ("--signing-key", SIGNING_KEY, "--event-key", "load")
        server = stack.enter_context(Server("dev", "--data-dir", folder, *options))
        ask(server.http, "SELECT 1").raise_for_status()  # which makes the environment's role
        compare_plans(database_url(folder), 2 * arguments.rounds + 1)
        time_templates(server, arguments.rounds)
        if arguments.load:
            compare_pace(server, arguments.rounds, arguments.load)


main()
