"""Measures every speed target beside its baseline, and prints one Markdown table."""

from bench import bulk, engine, pages
from bench.report import run

run(__doc__, engine=engine.measure, pages=pages.summary, bulk=bulk.measure)
