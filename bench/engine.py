"""Times a fresh `stepwell dev` and DBOS on the same PostgreSQL, round after round, and gives the medians."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from bench.report import Options, Row, run
from bench.stage import Stage, fresh_stage

BY_USER = {"concurrency": [{"limit": 2, "key": "event.data.user"}]}
EVENTS_BY_BATCH = {1: 10_000, 100: 50_000}


def time_dbos(stage: Stage, runs: int) -> dict[str, float]:
    stage.database.execute("CREATE DATABASE baseline")
    # DBOS wants a host in the URL; libpq lets the one in the query, the socket's directory, win.
    url = stage.database_url.replace("@/stepwell?", "@localhost/baseline?")
    command = [sys.executable, Path(__file__).with_name("dbos_baseline.py"), url, str(runs)]
    environment = os.environ | {"PGPASSWORD": conninfo_to_dict(stage.database_url)["password"]}
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def play_round(options: Options, runs: int) -> dict[str, float]:
    size = "SELECT pg_database_size(current_database())"
    with fresh_stage() as stage:
        figures = time_dbos(stage, options.sized(1_500, least=100))
        with stage.load() as plain:
            plain.warm()
            empty = stage.value(size)
            figures["steps"] = plain.steps_per_s(runs)
            stage.drain()
            with stage.load(config=BY_USER) as keyed:
                figures["keyed"] = keyed.warm().steps_per_s(runs)
            stage.drain()
            figures["kb"] = (stage.value(size) - empty) / (2 * runs) / 1000
            with stage.load(steps=10) as ten_steps:
                figures["ms"] = ten_steps.warm().median_ms()
            for batch, events in EVENTS_BY_BATCH.items():
                stage.drain()
                figures[f"events {batch}"] = plain.events_per_s(options.sized(events), batch)
    return figures


def measure(options: Options) -> Iterator[Row]:
    runs = options.sized(10_000)
    rounds = [play_round(options, runs) for _ in range(options.rounds)]
    median = {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}
    steps, dbos = median["steps"], (median["steps_per_s"], "steps/s in DBOS")
    yield Row(f"{runs:,} runs of 3 steps", steps, "steps/s", *dbos, least=3)
    yield Row("The same, with concurrency keys", median["keyed"], "steps/s", steps, "steps/s without", least=0.7)
    yield Row("A run of 10 steps", median["ms"], "ms", median["ten_steps_ms"], "ms in DBOS", most=2)
    for (batch, events), least in zip(EVENTS_BY_BATCH.items(), (6, 40), strict=True):
        label = f"{options.sized(events):,} events committed, {batch} a request"
        yield Row(label, median[f"events {batch}"], "events/s", *dbos, least=least)
    yield Row(f"Database for a run of 3 steps, over {2 * runs:,}", median["kb"], "kB", most=4)


if __name__ == "__main__":
    run(__doc__, engine=measure)
