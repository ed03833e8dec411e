"""Times the engine on work of other shapes than its usual load, and pages while it is at full load."""

import json
import resource
from collections.abc import Iterator
from functools import partial

from bench.limits.user import order
from bench.pages import history_sizes, names_in, time_page
from bench.report import Options, Row, medians, run
from bench.stage import fresh_stage, repeating, seeded_stage

LARGE = json.loads(order(100_000))
# Each: its label, its runs, the events in a request, and how it differs from the usual load.
SHAPES = [
    ("with payloads of 40 bytes", 3_000, 100, {"note": ""}),
    ("with events of 100 kB", 200, 5, {"note": LARGE}),
    ("with step outputs of 100 kB", 200, 100, {"output": LARGE}),
    ("spread over 500 functions", 3_000, 100, {"functions": 500}),
    ("of 1 step", 5_000, 100, {"steps": 1}),
    ("of 100 steps", 100, 100, {"steps": 100}),
    ("of 1,000 steps", 10, 100, {"steps": 1_000}),
    ("of 100 parallel steps", 50, 100, {"steps": 100, "is_parallel": True}),
    ("of 1,000 parallel steps", 5, 100, {"steps": 1_000, "is_parallel": True}),
    ("that share one key with 10 slots", 2_000, 100, {"config": {"concurrency": [{"limit": 10, "key": "event.name"}]}}),
    ("that share one key with 1 slot", 500, 100, {"config": {"concurrency": [{"limit": 1, "key": "event.name"}]}}),
]
PAGES = ("/env/dev/", "/env/dev/functions/", "/env/dev/runs/", "/env/dev/runs/{run}/", "/env/dev/events/", "/api/runs")
SLOW_STEP_MS = 10_000


def work(options: Options) -> Iterator[Row]:
    with fresh_stage() as stage, stage.load() as usual:
        baseline = usual.warm().steps_per_s(options.sized(3_000))
        for label, full, batch, shape in SHAPES:
            runs = options.sized(full)
            with stage.load(**shape) as load:
                pace = load.steps_per_s(runs, batch)
            yield Row(f"{runs:,} runs {label}", pace, "steps/s", baseline, "steps/s as usual")


def slow_steps(options: Options) -> Iterator[Row]:
    runs = options.sized(5_000)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each call in flight is a socket
    with fresh_stage("--max-calls", runs) as stage, stage.load(steps=1, step_ms=SLOW_STEP_MS) as slow:
        seconds = slow.run(runs)
        label = f"{runs:,} runs of one slow step, with `--max-calls {runs}`"
        yield Row(label, seconds, "s", SLOW_STEP_MS / 1000, "s for one")
        yield Row("The most of them in flight", slow.most_in_flight, "calls", runs, "calls due")


def busy_pages(options: Options) -> Iterator[Row]:
    runs, _ = history_sizes(options)
    with seeded_stage(runs) as stage, stage.load() as load:
        names = names_in(stage)
        timers = [partial(time_page, stage, page.format(**names)) for page in PAGES]
        at_rest = medians(2 * options.rounds + 1, *timers)
        with repeating(lambda: load.run(options.sized(5_000, least=1_000))):
            busy = medians(2 * options.rounds + 1, *timers)
    for page, ms, baseline in zip(PAGES, busy, at_rest, strict=True):
        yield Row(f"`{page}` at full load, on {runs:,} runs", ms, "ms", baseline, "ms at rest")


if __name__ == "__main__":
    run(__doc__, work=work, slow_steps=slow_steps, busy_pages=busy_pages)
