"""Times pages in Chromium, from the start of navigation until their panels and charts are painted."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from playwright.sync_api import Page, sync_playwright

from bench.pages import history_sizes, names_in
from bench.report import Options, Row, medians, run
from bench.spans import make_requests, time_requests
from bench.stage import fresh_stage, seeded_stage
from tests.support.chromium import find_chromium
from tests.support.waiting import wait_for

# Names in braces are looked up in the history.
PAGES = {
    "Overview": "/env/dev/",
    "Functions": "/env/dev/functions/",
    "A function": "{function}",
    "Runs": "/env/dev/runs/",
    "A run": "/env/dev/runs/{run}/",
    "Errors": "/env/dev/errors/",
    "Events": "/env/dev/events/",
    "An event": "/env/dev/events/{event}/",
    "Search": "/env/dev/search/?q={order}",
    "Insights": "/env/dev/insights/",
    "Alerts": "/env/dev/alerts/",
    "Apps": "/env/dev/apps/",
}
MS_UNTIL_PAINTED = """async () => {
    const busy = ".htmx-request, .chart-body:has(script):not(:has(.plot svg))"
    do await new Promise(requestAnimationFrame); while (document.querySelector(busy) && performance.now() < 60000)
    await new Promise(requestAnimationFrame)
    return performance.now()
}"""


@contextmanager
def browser_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=["--disable-gpu"])
        yield browser.new_page(viewport={"width": 1440, "height": 900})


def time_visit(page: Page, url: str) -> float:
    assert page.goto(url).ok, url
    return page.evaluate(MS_UNTIL_PAINTED)


def main_pages(options: Options) -> Iterator[Row]:
    runs, _ = history_sizes(options)
    with seeded_stage(runs, options.keep) as stage, browser_page() as page:
        names = names_in(stage)
        yield Row(f"In Chromium, on {runs:,} runs: the first visit", time_visit(page, f"{stage.url}/env/dev/"), "ms")
        for title, path in PAGES.items():
            [ms] = medians(options.rounds, partial(time_visit, page, stage.url + path.format(**names)))
            yield Row(f"In Chromium: {title}", ms, "ms")


def long_run(options: Options) -> Iterator[Row]:
    """A trace, since the engine allows a run 1,000 steps. It is always of full size."""
    steps = 10_000
    with fresh_stage() as stage, browser_page() as page:
        bodies = [request.SerializeToString() for request in make_requests(steps, per_trace=steps)]
        time_requests(stage, bodies, "application/x-protobuf", senders=1)
        [trace] = wait_for(lambda: [run for run in stage.get("runs")["items"] if run["ended_at"]])
        url = f"{stage.url}/env/dev/runs/{trace['run_id']}/"
        [ms] = medians(2 * options.rounds + 1, partial(time_visit, page, url))
        page.get_by_role("columnheader", name=f"{steps:,} steps").wait_for()
        yield Row(f"A run of {steps:,} steps, opened in Chromium", ms, "ms", most=1000)


if __name__ == "__main__":
    run(__doc__, pages=main_pages, long_run=long_run)
