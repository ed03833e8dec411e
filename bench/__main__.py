"""Times a fresh `stepwell dev` and DBOS on the same PostgreSQL, round after round, and prints the medians."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict

from console.postgres import database_url
from tests.support.directories import scratch_directory
from tests.support.server import SIGNING_KEY, Server
from tests.support.waiting import wait_for

THROUGHPUT_RUNS = 10_000
BY_USER = '{"concurrency":[{"limit":2,"key":"event.data.user"}]}'
# Each line: its label, the load, the figure that it reads, and the baseline's figure that it is compared with.
MEASURES = [
    ("Steps/s, runs of 3 steps", f"throughput --runs {THROUGHPUT_RUNS}", "steps_per_s", "steps_per_s"),
    ("Steps/s, with concurrency keys", f"throughput --runs {THROUGHPUT_RUNS} --config {BY_USER}", *["steps_per_s"] * 2),
    ("10-step run, ms", "latency --runs 50 --steps 10", "p50_ms", "ten_steps_ms"),
    ("Committed events/s, 1 a request", "intake --runs 10000 --batch 1", "events_per_s", "steps_per_s"),
    ("Committed events/s, 100 a request", "intake --runs 50000 --batch 100", "events_per_s", "steps_per_s"),
]


def figures_of(script: str, *arguments: str, **environment: str) -> dict[str, float]:
    command = [sys.executable, Path(__file__).with_name(script), *arguments]
    return json.loads(subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True).stdout)


def time_dbos(url: str) -> dict[str, float]:
    with psycopg.connect(url, autocommit=True) as database:
        database.execute("CREATE DATABASE baseline")
    login = conninfo_to_dict(url)
    # DBOS wants a host in the URL; libpq lets the one in the query, the socket's directory, win.
    return figures_of(
        "dbos_baseline.py", url.replace("@/stepwell?", "@localhost/baseline?"), PGPASSWORD=login["password"]
    )


def play_round() -> tuple[list[float], dict[str, float]]:
    options = ("--signing-key", SIGNING_KEY, "--event-key", "load")
    with scratch_directory() as directory, Server("dev", "--data-dir", directory, *options) as server:
        url = database_url(directory)
        baseline, figures = time_dbos(url), []
        with psycopg.connect(url, autocommit=True) as database:
            for _, load, figure, _ in MEASURES:
                figures.append(figures_of("engine_load.py", *load.split(), "--server", server.url)[figure])
                wait_for(lambda: not database.execute("SELECT FROM events_inbox LIMIT 1").fetchall())
        return figures, baseline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = [play_round() for _ in range(parser.parse_args().rounds)]
    print(f"{'':36}{'Stepwell':>10}{'DBOS':>8}{'Ratio':>8}   Ratio in each round")
    for place, (label, _, _, compared) in enumerate(MEASURES):
        ours, theirs = [figures[place] for figures, _ in rounds], [baseline[compared] for _, baseline in rounds]
        ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
        medians = [statistics.median(values) for values in (ours, theirs, ratios)]
        print(f"{label:36}{medians[0]:10,.0f}{medians[1]:8,.0f}{medians[2]:8.1f}  ", *(f"{one:.1f}" for one in ratios))
    print("Events/s are compared with DBOS's steps/s.")


main()
