"""How much room the database takes, and how fast that grows. Nothing here reads a large table."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from console.retention.models import DiskSample
from console.retention.sql import sql
from db.queries import database_size, run_sql
from insights.queries.confinement import load_installation
from ui.periods import DAY

_SAMPLES_KEPT, _GROWTH_OVER, _LEAST_FOR_GROWTH = 30 * DAY, 7 * DAY, timedelta(hours=1)
_PARTS = {
    "Steps": ["runs_attempt"],
    "Runs": ["runs_run", "runs_failure"],
    "Events": ["events_event", "runs_outcome"],
    "Temporal histories": ["temporal_execution"],
    "Charts": ["runs_rollup", "runs_delta"],
}


@dataclass(frozen=True)
class Part:
    name: str
    size: int
    rows: int | None  # PostgreSQL's estimate


@dataclass(frozen=True)
class DiskUse:
    """Of the whole database, which the environments share. Sizes are in bytes."""

    size: int
    parts: list[Part]
    samples: list[DiskSample]  # oldest first
    growth_per_day: int | None  # None until there is an hour to judge by
    free: int | None  # known only for the embedded database

    @property
    def days_left(self) -> int | None:
        growth = self.growth_per_day or 0
        return self.free // growth if self.free is not None and growth > 0 else None


def record_sample() -> None:
    now = timezone.now()
    DiskSample.objects.get_or_create(day=now.date(), defaults={"taken_at": now, "size": database_size()})
    DiskSample.objects.filter(taken_at__lt=now - _SAMPLES_KEPT).delete()


def measure() -> DiskUse:
    size, now, samples = database_size(), timezone.now(), list(DiskSample.objects.order_by("day"))
    wanted = [table for tables in _PARTS.values() for table in tables]
    found = {table: (size, rows) for table, size, rows in sql.run("measure_tables", tables=wanted)}
    parts = [Part(name, sum(found[one][0] for one in tables), found[tables[0]][1]) for name, tables in _PARTS.items()]
    parts.append(Part("Everything else", max(0, size - sum(part.size for part in parts)), None))

    usable = [sample for sample in samples if now - sample.taken_at >= _LEAST_FOR_GROWTH]
    base = min(usable, key=lambda sample: abs(now - sample.taken_at - _GROWTH_OVER), default=None)
    growth = round((size - base.size) / ((now - base.taken_at) / DAY)) if base else None
    return DiskUse(size, parts, samples, growth, _free_space())


def _free_space() -> int | None:
    if not load_installation().is_embedded:
        return None
    with suppress(OSError):  # this process may be in another container
        directories = run_sql("SELECT setting FROM pg_settings WHERE name = 'data_directory'")
        return next((shutil.disk_usage(directory).free for (directory,) in directories), None)
    return None
