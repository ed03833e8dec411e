"""Times a scrape and a minute's export to a stand-in for Datadog, with every function busy and a year of history."""

import argparse
import os
import statistics
import time
from collections.abc import Callable

import django

from console.postgres import EmbeddedPostgres
from tests.support.directories import scratch_directory
from ui.periods import MINUTE

# Each function ends runs in two ways and has five steps, of ten durations each: in every recent minute, and daily.
RECENT_MINUTES = """
INSERT INTO runs_delta (environment_id, measure, start, owner, name, bin, total)
SELECT %(environment)s, measure, date_trunc('minute', now()) - ago * interval '1 minute', id, label, 250 + 7 * bin, 3
FROM generate_series(0, 7) AS ago, runs_function, generate_series(1, 10) AS bin, (
    VALUES ('ended', 'completed'), ('ended', 'failed') UNION ALL SELECT 'steps', 'step-' || generate_series(1, 5)
) AS fact (measure, label)
"""
EARLIER = """
INSERT INTO runs_rollup (environment_id, measure, minutes, start, owner, name, total, histogram)
SELECT environment_id, measure, %(minutes)s, date_trunc(%(unit)s, now()) - ago * %(minutes)s * interval '1 minute',
       owner, name, total, histogram
FROM generate_series(%(first)s::int, %(last)s) AS ago, (
    SELECT * FROM runs_rollup WHERE minutes = 1 AND start = (SELECT max(start) FROM runs_rollup WHERE minutes = 1)
) AS pattern
ON CONFLICT DO NOTHING
"""


def report(label: str, work: Callable[[], object], rounds: int = 7) -> None:
    timings = []
    for _ in range(rounds):
        began, used = time.perf_counter(), time.process_time()
        work()
        timings.append((time.perf_counter() - began, time.process_time() - used))
    wall, processor = (1000 * statistics.median(column) for column in zip(*timings, strict=True))
    print(f"{wall:8.0f} ms {processor:8.0f} ms of Python  {label}", flush=True)


def measure(functions: int) -> None:
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection
    from django.test import Client

    from access.audit import Actor
    from access.models import Environment
    from insights.metrics.datadog.actions import save_export
    from insights.metrics.datadog.sending import Sender
    from insights.metrics.models import DatadogExport
    from runs.rollups.compaction import compact
    from tests.support.history import add_function
    from tests.support.upstream import Upstream

    call_command("migrate", verbosity=0)
    environment, client = Environment.objects.create(name="dev"), Client()
    for number in range(functions):
        add_function(environment, f"function-{number}", f"app-{number % 10}")
    with connection.cursor() as cursor:
        cursor.execute(RECENT_MINUTES, {"environment": environment.id})
        compact()
        cursor.execute("VACUUM ANALYZE")
        report("scrape, with 8 minutes of history", lambda: client.get("/metrics"))
        cursor.execute(EARLIER, {"minutes": 1, "unit": "minute", "first": 8, "last": 60})
        cursor.execute(EARLIER, {"minutes": 1440, "unit": "day", "first": 1, "last": 365})
        cursor.execute("VACUUM ANALYZE")
    lines = client.get("/metrics").text.count("\n")
    report(f"scrape, with a year of history: {lines:,} lines", lambda: client.get("/metrics"))

    now = save_export(Actor(environment, "Benchmark"), "datadoghq.com", "inngest", "key").next_minute
    DatadogExport.objects.update(since=now - 50 * MINUTE, next_minute=now - 50 * MINUTE)

    def send(minutes: int) -> None:
        export = DatadogExport.objects.get()
        Sender(export, export.next_minute + minutes * MINUTE).run()

    with Upstream(lambda _: (202, {"errors": []})) as intake:
        settings.DATADOG_URL = intake.url
        report("catching Datadog up on 40 minutes", lambda: send(40), rounds=1)
        report("one more minute, after checking the others for changes", lambda: send(1))
    assert DatadogExport.objects.get().next_minute == now - 3 * MINUTE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=500)
    arguments = parser.parse_args()
    with scratch_directory() as directory, EmbeddedPostgres(directory) as postgres:
        os.environ.update(DJANGO_SETTINGS_MODULE="console.settings", STEPWELL_DATABASE_URL=postgres.url)
        os.environ.update(STEPWELL_MODE="dev", STEPWELL_SECRET_KEY="benchmark")
        django.setup()
        measure(arguments.functions)


main()
