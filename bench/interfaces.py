"""Times what users call: starting the server, pages in a browser, the command line, SQL and the official SDKs."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inngest

from bench import browser
from bench.insights import ask
from bench.pages import history_sizes, names_in
from bench.report import Options, Row, medians, run, seconds_of
from bench.stage import Stage, fresh_stage, seeded_stage
from insights.queries.templates import TEMPLATES
from tests.support.directories import scratch_directory
from tests.support.sdk import SdkApp
from tests.support.server import Server, stepwell
from tests.support.typescript import TypeScriptApp
from tests.support.waiting import wait_for

COMMANDS = [["runs", "list"], ["runs", "show", "{run}"], ["sql", "SELECT 1"], ["send", "unheard"], ["doctor"]]
TYPESCRIPT = """fn({}, async ({event, step}) => {
    for (let n = 0; n < event.data.steps; n++) await step.run(`step-${n}`, () => ({n}));
})"""


def time_start(data_dir: Path) -> float:
    began = time.perf_counter()
    with Server("dev", "--data-dir", data_dir) as server:
        server.http.get("/health").raise_for_status()
        return time.perf_counter() - began


def starts(options: Options) -> Iterator[Row]:
    with scratch_directory() as directory:
        yield Row("`stepwell dev` until ready, the first time", time_start(directory), "s")
        yield Row("The same, later", *medians(options.rounds, partial(time_start, directory)), "s")


def time_command(*arguments: object) -> float:
    return 1000 * seconds_of(lambda: stepwell(*arguments, check=True))


def commands(options: Options) -> Iterator[Row]:
    yield Row("`stepwell --help`", *medians(options.rounds, partial(time_command, "--help")), "ms")
    with seeded_stage(history_sizes(options)[0], options.keep) as stage:
        names = names_in(stage)
        for words in COMMANDS:
            timer = partial(time_command, *(word.format(**names) for word in words), "--data-dir", stage.data_dir)
            yield Row(f"`stepwell {' '.join(words)}`", *medians(options.rounds, timer), "ms")


def time_query(stage: Stage, sql: str) -> float:
    return 1000 * ask(stage, sql).raise_for_status().elapsed.total_seconds()


def queries(options: Options) -> Iterator[Row]:
    _, runs = history_sizes(options)
    with seeded_stage(runs, options.keep) as stage:
        for title, sql in [("`SELECT 1`", "SELECT 1"), *((template.title, template.sql) for template in TEMPLATES)]:
            yield Row(f"SQL on {runs:,} runs: {title}", *medians(options.rounds, partial(time_query, stage, sql)), "ms")


def time_runs(stage: Stage, event: str, runs: int, steps: int) -> float:
    """Seconds by the database's clock, from the first event's arrival to the last run's end."""
    ended = """
        SELECT CASE count(*) WHEN %s THEN extract(epoch FROM max(ended_at) - min(received_at))::float END
        FROM runs_run JOIN events_event AS event ON event.id = event_id
        WHERE event.id = ANY(%s) AND status = 'completed'
    """
    sent = stage.http.post("/e/bench", json=[{"name": event, "data": {"steps": steps}}] * runs).raise_for_status()
    # The pause keeps the polling from competing with the runs.
    return wait_for(lambda: time.sleep(0.2) or stage.value(ended, runs, sent.json()["ids"]), 300)


def sdks(options: Options) -> Iterator[Row]:
    runs = options.sized(2_000)
    with fresh_stage() as stage, SdkApp(stage) as python, TypeScriptApp(stage, 3) as v3, TypeScriptApp(stage, 4) as v4:

        @python.function()
        async def work(ctx: inngest.Context) -> None:
            for n in range(ctx.event.data["steps"]):
                await ctx.step.run(f"step-{n}", dict, {"n": n})

        assert python.sync()["ok"]
        v3.sync(TYPESCRIPT), v4.sync(TYPESCRIPT)
        with stage.load() as bare:
            baseline = bare.warm().steps_per_s(runs), "steps/s with no SDK"
        for name, app in (("Python SDK", python), ("TypeScript SDK 3", v3), ("TypeScript SDK 4", v4)):
            [seconds] = medians(5 * options.rounds, partial(time_runs, stage, app.event(), 1, 10))
            yield Row(f"{name}: a run of 10 steps", 1000 * seconds, "ms")
            pace = 3 * runs / time_runs(stage, app.event(), runs, 3)
            yield Row(f"{name}: {runs:,} runs of 3 steps", pace, "steps/s", *baseline)


if __name__ == "__main__":
    run(__doc__, starts=starts, browser=browser.main_pages, commands=commands, queries=queries, sdks=sdks)
