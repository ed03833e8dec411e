"""Keeps the runs of a paused function from starting, and lets them go when it is resumed.

A held job stands in a queue that no claim and no gate reads. Most are made held; the dispatcher moves the rest in, and
all of them out, a batch each round. So pausing and resuming change one row, however many runs wait.
"""

from datetime import datetime

from engine.catalog import Catalog
from engine.dispatch.queues import Head, Queues
from engine.lifecycle import START_TIMEOUT
from engine.sql import sql

JOBS_PER_ROUND = 1_000


class Holding:
    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._revision: int | None = None
        self._to_hold: list[int] = []  # paused functions that may still have jobs from before their pause

    def hold(self, catalog: Catalog) -> bool:
        """Whether any job moved. One that this misses is held when it is due or claimed."""
        if catalog.revision != self._revision:
            self._revision = catalog.revision
            self._to_hold = [function.id for function in catalog.functions.values() if function.is_paused]
        while self._to_hold:
            if sql.run("hold_jobs", function=self._to_hold[-1], limit=JOBS_PER_ROUND)[0][0]:
                return True
            self._to_hold.pop()
        return False

    def resumed(self, catalog: Catalog) -> list[Head]:
        """The held queues of functions that are no longer paused."""
        return [head for head in self._queues.held() if not catalog.functions[head.function_id].is_paused]

    def release(self, heads: list[Head], catalog: Catalog, now: datetime) -> bool:
        """Whether any job moved."""
        moved = []
        for head in heads:
            function = catalog.functions[head.function_id]
            moved += sql.run(
                "release_jobs",
                function=function.id,
                environment=function.environment_id,
                rank=head.rank,
                limit=-(-JOBS_PER_ROUND // len(heads)),
                now=now,
                timeout=function.flow.timeouts.start if function.flow.timeouts else None,
                timeout_key=START_TIMEOUT,
            )
        self._queues.note(Head(*row) for row in moved)
        return bool(moved)
