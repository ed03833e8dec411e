"""Deleting what is past an environment's retention, a small transaction at a time.

Each batch holds the environment's `Retention` row. So workers never meet, and once a change has been saved nothing
more goes under the old retention. It passes by runs that are locked, and soon gives up on any other lock.
"""

import time
from datetime import datetime, timedelta

from django.db import OperationalError, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from psycopg.errors import LockNotAvailable

from console.retention.sql import sql
from runs.models import Retention
from ui.periods import ORIGIN

# Only a new lap looks back: at what was needed when the last one passed it, and at old history imported since.
LAP = timedelta(days=1)
REST = timedelta(minutes=1)
_FIRST_RUNS, _MOST_RUNS, _ROWS, _EVENTS, _RECORDS = 50, 1_000, 10_000, 1_000, 5_000


def sweep(seconds: float) -> None:
    """The environments take turns until each has caught up, or the time is over."""
    deadline = time.monotonic() + seconds
    sweepers = [Sweeper(environment_id) for environment_id in _due().order_by("?").values_list("pk", flat=True)]
    while sweepers and time.monotonic() < deadline:
        if (sweeper := sweepers.pop(0)).delete_batch():
            sweepers.append(sweeper)


def _due() -> QuerySet[Retention]:
    return Retention.objects.filter(Q(caught_up_at=None) | Q(caught_up_at__lt=Now() - REST), days__isnull=False)


class Sweeper:
    def __init__(self, environment_id: int) -> None:
        self._environment_id = environment_id
        self._runs_at_once = _FIRST_RUNS

    def delete_batch(self) -> bool:
        """Whether to go on."""
        try:
            with transaction.atomic():
                now = sql.run("begin_batch")[0][-1]
                own = _due().filter(pk=self._environment_id).select_for_update(skip_locked=True).first()
                return own is not None and self._advance(own, now)
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable):
                raise
            return False

    def _advance(self, retention: Retention, now: datetime) -> bool:
        assert retention.days
        cutoff = now - timedelta(days=retention.days)
        if retention.lap_began_at is None or (retention.caught_up_at and now - retention.lap_began_at > LAP):
            retention.lap_began_at, retention.last_run_at, retention.last_event_at = now, None, None
        event_cutoff = sql.run("find_event_cutoff", environment=self._environment_id, cutoff=cutoff)[0][0]
        # Runs first, since most events go with theirs.
        has_more = (
            self._next_runs(retention, cutoff, event_cutoff)
            or self._next_events(retention, event_cutoff)
            or sql.run("delete_records", environment=self._environment_id, cutoff=cutoff, limit=_RECORDS)[0][0] > 0
        )
        retention.horizon = max(cutoff, retention.horizon or cutoff)
        retention.caught_up_at = None if has_more else now
        retention.save()
        return has_more

    def _next_runs(self, retention: Retention, cutoff: datetime, event_cutoff: datetime) -> bool:
        limit, place = self._runs_at_once, {"after": retention.last_run_at or ORIGIN, "after_id": retention.last_run_id}
        old = sql.run("find_old_runs", environment=self._environment_id, cutoff=cutoff, limit=limit, **place)
        if old:
            retention.last_run_at, retention.last_run_id, _ = old[-1]
            rows = self._delete_chains(list({chain for *_, chain in old}), cutoff, event_cutoff)
            # A run may have one step or thousands.
            self._runs_at_once = max(1, min(limit * _ROWS // (rows or 1), 4 * limit, _MOST_RUNS))
        return len(old) == limit

    def _delete_chains(self, chains: list[str], cutoff: datetime, event_cutoff: datetime) -> int:
        """Returns the size of the job: its attempts, or its events if they were more."""
        locked = [run_id for (run_id,) in sql.run("lock_chains", chains=chains, cutoff=cutoff)]
        rows = sql.run("find_free_runs", environment=self._environment_id, chains=chains, ids=locked)
        free: dict[str, str] = dict(rows)  # each run's chain
        if not free:
            return 0
        attempts, event_ids, trace_ids = sql.run("delete_runs", ids=list(free), chains=list(set(free.values())))[0]
        sql.run("delete_assemblies", ids=[*free, *trace_ids])
        self._delete_events(event_ids, event_cutoff)
        return max(int(attempts), len(event_ids))

    def _next_events(self, retention: Retention, cutoff: datetime) -> bool:
        place = {"after": retention.last_event_at or ORIGIN, "after_id": retention.last_event_id}
        old = sql.run("find_old_events", environment=self._environment_id, cutoff=cutoff, limit=_EVENTS, **place)
        if old:
            retention.last_event_at, retention.last_event_id = old[-1]
            self._delete_events([event_id for _, event_id in old], cutoff)
        return len(old) == _EVENTS

    def _delete_events(self, ids: list[str], cutoff: datetime) -> None:
        if ids:
            sql.run("delete_events", environment=self._environment_id, ids=ids, cutoff=cutoff)
