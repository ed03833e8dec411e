"""Adds sample history to an environment, a chunk at a time and oldest first."""

import gc
import random
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import takewhile

import psycopg
from django.db import connection, transaction
from django.db.models import Max

from access.models import Environment
from console.samples.apps import SampleFunction, install_apps
from console.samples.backlog import Backlog
from console.samples.customers import Customers
from console.samples.example import shop_on
from console.samples.network import Network
from console.samples.rows import Chunk
from console.samples.stage import Stage
from console.samples.timeline import Timeline
from db.queries import run_sql
from engine.sql import sql
from runs.cron import ticks_after
from runs.models import Run, Tick
from runs.rollups.backlog import record_backlog
from runs.rollups.compaction import compact

_RUNS_PER_CHUNK = 5_000
_SEEDING_LOCK = 0x5345_4544
_CRON_SHARE = 0.2  # at most, or a small history would be nothing but ticks
_FIRST_USER_ID = 1_000
_RUNS_PER_REGULAR = 40
_TABLES = ("events_event", "runs_outcome", "runs_run", "runs_attempt", "runs_rollup", "engine_job", "engine_wait")


class Seeding:
    def __init__(self, environment: Environment, origin: str | None = None) -> None:
        """`origin` is where the example is served, if it is."""
        self._environment, self._timeline = environment, Timeline(sql.run("read_clock")[0][0])
        self._functions = install_apps(environment, self._timeline, origin)
        # Only the demo has one: its missed ticks start no runs, and only there can they be backfilled.
        self._delayed = self._timeline.downtime.delayed if origin else lambda moment: moment
        self.since = self._timeline.start
        self.added = 0

    def narrow_to_gap(self) -> float:
        """Add nothing before the example's latest run. Returns the share of a whole history that is left to fill."""
        for function in self._functions:
            latest = Run.objects.filter(function=function.engine.id).aggregate(at=Max("queued_at"))["at"]
            self.since = max(self.since, latest or self.since)
        return 1 - self._timeline.share_by(self.since)

    def add(self, runs: int, on_saved: Callable[[], None] = compact) -> None:
        """Each chunk is saved while the next is played. An interruption lets the one being saved finish.

        `on_saved` is called between chunks and after the last.
        """
        backlog = Backlog(self.since, self._timeline.now)
        with _one_at_a_time(), _tuned_interpreter(), ThreadPoolExecutor(1) as writer:
            saving = None
            for chunk, played_until in self._play(runs):
                backlog.count(chunk.runs)
                if saving:
                    saving.result()
                saving = writer.submit(self._save, chunk, backlog.take_until(played_until))
                on_saved()
            if saving:
                saving.result()
        on_saved()

    def _save(self, chunk: Chunk, backlog: list[tuple[datetime, Counter[int]]]) -> None:
        with closing(connection), transaction.atomic():
            chunk.save()
            record_backlog(self._environment, backlog)
            Environment.objects.filter(id=self._environment.id).update(seeded_at=self._timeline.now)
        self.added += len(chunk.runs)

    def _play(self, runs: int) -> Iterator[tuple[Chunk, datetime]]:
        timeline, network = self._timeline, Network(self._timeline.incidents)
        stage, ticks = Stage(self._functions, timeline, network), self._ticks(int(runs * _CRON_SHARE))
        # No run brings in two customers, so each seeding's ids begin beyond the last one's.
        first_id = _FIRST_USER_ID + 2 * self._environment.runs.filter(is_sample=True).count()
        customers = Customers(stage, first_id, regulars=runs // _RUNS_PER_REGULAR + 1)
        wanted, made, first_share = runs - len(ticks), 0, timeline.share_by(self.since)
        with shop_on(network.request):
            while made < wanted:
                moment = timeline.moment_at(first_share + (1 - first_share) * (made + random.random()) / wanted)
                moment = self._delayed(moment)
                while ticks and ticks[0][0] <= moment:
                    self._fire(stage, *ticks.popleft())
                before = len(stage.chunk.runs)
                customers.visit(moment, wanted - made)
                made += len(stage.chunk.runs) - before
                if len(stage.chunk.runs) >= _RUNS_PER_CHUNK:
                    yield stage.take_chunk(), moment
            for tick in ticks:
                self._fire(stage, *tick)
        yield stage.take_chunk(), timeline.now

    def _fire(self, stage: Stage, due_at: datetime, function: SampleFunction, cron: str) -> None:
        stage.tick(function, cron, due_at, self._delayed(due_at))

    def _ticks(self, most: int) -> deque[tuple[datetime, SampleFunction, str]]:
        """The latest ones that are not recorded yet."""
        ticks = []
        for function in self._functions:
            recorded = Tick.objects.filter(function=function.engine.id, due_at__gt=self.since)
            known = set(recorded.values_list("due_at", flat=True))
            for cron in filter(None, (trigger.cron for trigger in function.triggers)):
                due = takewhile(lambda at: at < self._timeline.now, ticks_after(cron, self.since))
                ticks += [(at, function, cron) for at in due if at not in known]
        return deque(sorted(ticks, key=lambda tick: tick[0]), maxlen=most)


def tidy_tables() -> None:
    """So that the first queries are planned for the new size, and can be answered from the indexes."""
    run_sql(f"VACUUM (ANALYZE, TRUNCATE false) {', '.join(_TABLES)}")


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Two seedings at once would both play the same ticks and the same customers."""
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as holder:
        holder.execute("SELECT pg_advisory_lock(%s)", [_SEEDING_LOCK])
        yield


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    """Or the writer would wait 5 ms for its turn after every buffer, and the collector keep walking the chunk."""
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(0.0002)
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)
