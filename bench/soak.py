"""Watches the memory of Stepwell's processes and the size of its queue tables over a million runs of one step."""

import statistics
import time
from collections.abc import Iterator

import psutil

from bench.report import Options, Row, run
from bench.stage import Stage, fresh_stage

WAVES = 100
SETTLING_SECONDS = 15  # by when the worker has run its frequent tasks
QUEUE_MB = """
    SELECT sum(pg_total_relation_size(oid))::float / 1e6 FROM pg_class
    WHERE relkind = 'r' AND (relname LIKE 'engine\\_%' OR relname IN ('events_inbox', 'runs_delta'))
"""


def memory_mb(stage: Stage) -> float:
    """The supervisor and its roles. A page of memory that they share counts once."""
    processes = [psutil.Process(stage.process.pid), *map(stage.role, ("web", "engine", "worker"))]
    return sum(process.memory_full_info().pss for process in processes) / 1e6


def idle(options: Options) -> Iterator[Row]:
    with fresh_stage() as stage:
        stage.http.get("/env/dev/").raise_for_status()
        time.sleep(SETTLING_SECONDS)
        yield Row("Memory of all roles, idle", memory_mb(stage), "MB", most=500)


def measure(options: Options) -> Iterator[Row]:
    """The last tenth is compared with the second, since the first fills the caches."""
    wave, tenth = options.sized(1_000_000 // WAVES), WAVES // 10
    with fresh_stage() as stage, stage.load(steps=1) as load:
        samples = [(load.steps_per_s(wave), memory_mb(stage), stage.value(QUEUE_MB)) for _ in range(WAVES)]
    paces, memory, queues = ((own[-tenth:], own[tenth : 2 * tenth]) for own in zip(*samples, strict=True))
    late, early = f"after {WAVES * wave:,} runs", f"after {2 * tenth * wave:,}"
    yield Row(f"Memory of all roles {late}", max(memory[0]), "MB", max(memory[1]), f"MB {early}", most=1.1)
    yield Row(f"The queue tables {late}", max(queues[0]), "MB", max(queues[1]), f"MB {early}", most=2)
    pace, early_pace = map(statistics.median, paces)
    yield Row(f"Runs of 1 step {late}", pace, "runs/s", early_pace, f"runs/s {early}")


if __name__ == "__main__":
    run(__doc__, idle=idle, soak=measure)
