"""Times the engine while Insights queries, or dumps, follow one another with no pause."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import cycle
from tempfile import TemporaryFile

from bench.insights import ask
from bench.report import Options, Row, run
from bench.stage import Stage, repeating, seeded_stage
from console.postgres.dumps import dump
from insights.queries.templates import TEMPLATES

# The worst case: it holds a snapshot and a core for the whole time limit.
ENDLESS = "SELECT count(*) FROM step_attempts a, function_runs b WHERE a.step_name < b.status"


def dump_once(stage: Stage) -> None:
    with TemporaryFile() as output:
        dump(stage.database_url, stage.database.info.server_version // 10_000, output)


def ask_endlessly(stage: Stage) -> None:
    answer = ask(stage, ENDLESS)
    assert answer.is_success or answer.elapsed.total_seconds() > 10, answer.text


def measure(options: Options) -> Iterator[Row]:
    """It adds runs to its history, which is therefore never kept."""
    history, runs, templates = options.sized(100_000, least=1_000), options.sized(2_000, least=100), cycle(TEMPLATES)
    with seeded_stage(history) as stage, stage.load() as plain, stage.load(steps=10) as ten_steps:
        neighbours = {
            "nothing": None,
            "the Insights templates": lambda: ask(stage, next(templates).sql).raise_for_status(),
            "queries that run to their time limit": lambda: ask_endlessly(stage),
            "`pg_dump`": lambda: dump_once(stage),
        }
        plain.warm(), ten_steps.warm()
        figures = defaultdict(list)
        for _ in range(options.rounds):
            for name, work in neighbours.items():
                with repeating(work) if work else nullcontext():
                    # In this order, so that the single runs meet the dead rows that a snapshot has kept.
                    figures[name].append((plain.steps_per_s(runs), ten_steps.median_ms()))
    medians = {name: list(map(statistics.median, zip(*own, strict=True))) for name, own in figures.items()}
    pace_alone, ms_alone = medians.pop("nothing")
    for name, (pace, ms) in medians.items():
        label = f"A run of 10 steps beside {name}, on {history:,} runs"
        yield Row(label, ms, "ms", ms_alone, "ms alone", most=1 / 0.7)
        yield Row(f"{runs:,} runs of 3 steps beside the same", pace, "steps/s", pace_alone, "steps/s alone", least=0.7)


if __name__ == "__main__":
    run(__doc__, neighbours=measure)
