"""Times retention on sample history, against one bare DELETE of the same runs, and a lap that can delete nothing."""

import argparse
import subprocess
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import psutil

from console.cli.target import open_environment
from tests.support.directories import scratch_directory
from tests.support.server import STEPWELL

# The least that must be written. It is rolled back.
BARE = """
WITH runs AS (DELETE FROM runs_run WHERE ended_at < now() - interval '1 day' RETURNING id, event_id),
     attempts AS (DELETE FROM runs_attempt WHERE run_id IN (SELECT id FROM runs)),
     outcomes AS (DELETE FROM runs_outcome WHERE event_id IN (SELECT event_id FROM runs))
DELETE FROM events_event WHERE id IN (SELECT event_id FROM runs)
"""
# Old events that must all stay, as behind a paused function.
HOLD = """
WITH events AS (
    INSERT INTO events_event (id, environment_id, received_at, ts, name, origin, payload, data)
    SELECT 'held' || n, %s, now() - interval '9 days' + n * interval '1 ms', 0, 'held', 'sample', '1', '1'
    FROM generate_series(1, %s) AS n RETURNING id, environment_id, received_at
)
INSERT INTO runs_run (id, environment_id, function_id, source, status, event_id, queued_at)
SELECT id, environment_id, (SELECT min(id) FROM runs_function), 'engine', 'queued', id, received_at FROM events
"""


def measure(environment: Any, runs: int) -> None:
    from django.db import connection, transaction

    from access.audit import Actor
    from console.retention import disk
    from console.retention.policy import preview_of, set_retention
    from console.retention.sweep import Sweeper
    from events.models import Event
    from runs.models import Attempt, Retention, Run

    cursor = connection.cursor()
    processes = [psutil.Process(), psutil.Process(connection.connection.info.backend_pid)]

    def timed(label: str, work: Callable[[], object]) -> None:
        before, began = [model.objects.count() for model in (Run, Attempt, Event)], time.perf_counter()
        used = -sum(sum(process.cpu_times()[:2]) for process in processes)
        work()
        used += sum(sum(process.cpu_times()[:2]) for process in processes)
        seconds = time.perf_counter() - began
        gone = [count - model.objects.count() for count, model in zip(before, (Run, Attempt, Event), strict=True)]
        print(f"{label}: {seconds:.2f} s, {used:.2f} s of processor; runs, attempts and events deleted: {gone}")

    def lap() -> None:
        Retention.objects.update(lap_began_at=None, caught_up_at=None)
        sweeper, marks = Sweeper(environment.id), [time.perf_counter()]
        while sweeper.delete_batch():
            marks.append(time.perf_counter())
        longest = max((end - start for start, end in pairwise(marks)), default=0)
        print(f"  {len(marks)} batches, the longest {1000 * longest:.0f} ms")

    timed("Disk use", disk.measure)
    timed("Confirmation", lambda: preview_of(environment, 1))
    with transaction.atomic():
        timed("Bare DELETE", lambda: cursor.execute(BARE))
        transaction.set_rollback(True)
    cursor.execute("VACUUM ANALYZE")
    set_retention(Actor(environment, "Benchmark"), 1, is_confirmed=True)
    timed("Retention", lap)
    cursor.execute(HOLD, [environment.id, runs])
    timed(f"A lap past {runs:,} events that must stay", lap)
    Retention.objects.update(caught_up_at=None)
    timed("The next check", Sweeper(environment.id).delete_batch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60_000)
    runs = parser.parse_args().runs
    with scratch_directory() as directory:
        subprocess.run([STEPWELL, "seed", "--runs", str(runs), "--data-dir", directory], check=True)
        with open_environment(directory, None, None) as environment:
            measure(environment, runs)


if __name__ == "__main__":
    main()
