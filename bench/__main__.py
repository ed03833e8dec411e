"""Measures every speed target beside its baseline, and prints one Markdown table."""

from bench import browser, bulk, crowds, engine, neighbours, pages, soak, spans
from bench.report import run

run(
    __doc__,
    engine=engine.measure,
    crowds=crowds.measure,
    neighbours=neighbours.measure,
    spans=spans.measure,
    pages=pages.summary,
    long_run=browser.long_run,
    bulk=bulk.measure,
    idle=soak.idle,
    soak=soak.measure,
)
