"""Times the engine beside a million each of sleeping, waiting and blocked runs, in turns with an empty one."""

from collections.abc import Iterator
from functools import partial

from bench.engine_load import SLEEP, Load
from bench.report import Options, Row, medians, run
from bench.stage import Stage, fresh_stage
from tests.support.waiting import wait_for

REAL_RUNS = 1_000  # of each kind; the rest are copies
# Each table that a run at rest has rows in, and its column for the run. The copies share their originals' events.
TABLES = {"runs_run": "id", "runs_attempt": "run_id", "engine_job": "run_id", "engine_wait": "run_id"}
AT_REST = """
    SELECT ARRAY[count(*) FILTER (WHERE state = 'timed'), count(*) FILTER (WHERE state = 'parked'),
                 count(*) FILTER (WHERE state = 'blocked')]
    FROM engine_job
"""


def start_real_runs(stage: Stage, timed: Load, runs: int) -> None:
    """The waits are for the very event that is timed, so that each one is looked up among them, and matches none."""
    options = {"event": timed.event, "if": "async.data.order == event.data.n", "timeout": "30d"}
    for then in (SLEEP, {"id": "wait", "op": "WaitForEvent", "name": "wait", "opts": options}):
        with stage.load(steps=0, then=then) as load:
            load.run(runs)
    with stage.load(steps=0, config={"throttle": {"limit": 1, "period": "1d"}}) as throttled:
        throttled.run(1)
        throttled.send(runs)
        wait_for(lambda: stage.value(AT_REST) == [runs] * 3)
    stage.drain()


def multiply(stage: Stage, copies: int) -> None:
    """Ids, times and the keys of waits differ between copies, so that the indexes are as large as real ones."""
    originals = [run_id for (run_id,) in stage.database.execute("SELECT run_id FROM engine_job")]
    columns = "SELECT column_name, udt_name FROM information_schema.columns WHERE table_name = %s ORDER BY 1"
    for table, run_id in TABLES.items():
        values = {
            name: f"{name} + copy * interval '1 microsecond'" if kind == "timestamptz" else name
            for name, kind in stage.database.execute(columns, [table])
        }
        values[run_id] = f"{run_id} || lpad(copy::text, 4, '0')"
        if table == "engine_wait":
            values["match_key"] = "hashint8extended(match_key, copy)"
        stage.database.execute(
            f"""
            INSERT INTO {table} ({", ".join(values)}) SELECT {", ".join(values.values())}
            FROM (SELECT * FROM {table} WHERE {run_id} = ANY(%s) ORDER BY {run_id}) AS original,
                 generate_series(1, %s) AS copy
            """,
            [originals, copies],
        )
    stage.database.execute("VACUUM ANALYZE")
    stage.database.execute("CHECKPOINT")


def measure(options: Options) -> Iterator[Row]:
    times, runs = options.sized(1_000_000 // REAL_RUNS), options.sized(5_000, least=100)
    each = times * REAL_RUNS
    with fresh_stage() as crowded, crowded.load() as beside, fresh_stage() as empty, empty.load() as alone:
        start_real_runs(crowded, beside, REAL_RUNS)
        multiply(crowded, times - 1)
        pace, baseline = medians(options.rounds, *(partial(load.warm().steps_per_s, runs) for load in (beside, alone)))
        crowded.drain()
        assert crowded.value(AT_REST) == [each] * 3
    label = f"{runs:,} runs beside {each:,} sleeping, {each:,} waiting and {each:,} blocked"
    yield Row(label, pace, "steps/s", baseline, "steps/s alone", least=0.7)


if __name__ == "__main__":
    run(__doc__, crowds=measure)
