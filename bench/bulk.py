"""Times a bulk cancel of sleeping runs, and queuing as many replays, each against bare SQL on the same tables."""

import time
from collections.abc import Iterator

from bench.engine_load import SLEEP
from bench.report import Options, Row, run, seconds_of
from bench.stage import Stage, fresh_stage, repeating

# The least that each must write. Both are rolled back.
BARE = {
    "cancel": """
        UPDATE runs_run SET status = 'cancelled', ended_at = now() WHERE status = 'sleeping';
        UPDATE runs_attempt SET status = 'cancelled', ended_at = now() WHERE status = 'sleeping';
        DELETE FROM engine_job WHERE state = 'timed'
    """,
    "replay": """
        WITH new AS (
            INSERT INTO runs_run (id, environment_id, function_id, source, status, event_id, queued_at,
                                  replay_of_id, original_id)
            SELECT id || 'R', environment_id, function_id, source, 'queued', event_id, now(), id, id
            FROM runs_run WHERE status = 'cancelled' RETURNING id, function_id
        )
        INSERT INTO engine_job (run_id, step_key, function_id, action, state, due_at, rank, run_rank, generation, rules,
                                priority, attempt, losses, version, races, holds_slots)
        SELECT id, '', function_id, 'call', 'fresh', now(), now(), now(), 0, 0, 0, 0, 0, -1, false, false FROM new
    """,
}


def time_bare(stage: Stage, verb: str) -> float:
    with stage.database.transaction(force_rollback=True):
        seconds = seconds_of(lambda: stage.database.execute(BARE[verb]))
    stage.database.execute("VACUUM ANALYZE")
    return seconds


def time_bulk(stage: Stage, verb: str, runs: int, **filters: str) -> float:
    """From the request to `finished`."""
    began = time.perf_counter()
    stage.http.post("/api/bulk", json={"action": verb, "filter": filters}).raise_for_status()
    while (action := stage.get("bulk")["items"][0])["state"] == "running":
        time.sleep(0.1)
    assert action["done"] == runs, action
    return time.perf_counter() - began


def measure(options: Options) -> Iterator[Row]:
    runs = options.sized(50_000)
    with fresh_stage() as stage, stage.load(steps=0, then=SLEEP) as sleeper, stage.load(steps=0) as other:
        sleeper.run(runs)
        stage.drain()
        # So that the replays are only queued, as the bare SQL's are.
        stage.http.post("/api/functions/work/pause", params={"app": sleeper.name}).raise_for_status()
        for verb, status in (("cancel", "sleeping"), ("replay", "cancelled")):
            stage.drain()
            bare = time_bare(stage, verb)
            with repeating(lambda: other.run(1), pause=0.1) as others:
                seconds = time_bulk(stage, verb, runs, app=sleeper.name, function="work", status=status)
            yield Row(f"Bulk {verb} of {runs:,} {status} runs", seconds, "s", bare, "s of bare SQL", most=3)
            yield Row("Another function's slowest run meanwhile", 1000 * max(others), "ms")


if __name__ == "__main__":
    run(__doc__, bulk=measure)
