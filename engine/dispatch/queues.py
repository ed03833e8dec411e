"""What one dispatcher knows of the queues: which have jobs, and where each begins.

Each function has its own, so they can take turns. Reading from a known rank also steps over the dead index entries of
jobs long done, which pile up while a backup or a long query holds a snapshot.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from db.statements import as_json
from engine.jobs import QUEUES
from engine.sql import sql

_BEGINNING = datetime.min.replace(tzinfo=UTC)


class Head(NamedTuple):
    """No job in this function's queue ranks before this."""

    function_id: int
    state: str
    rank: datetime


class Queues:
    def __init__(self) -> None:
        self._heads: dict[tuple[int, str], datetime] = {}  # the longest unserved first

    def note(self, heads: Iterable[Head]) -> None:
        """Safe at any time, even for a job that is then rolled back."""
        for function_id, state, rank in heads:
            if state in QUEUES:
                self._heads[function_id, state] = min(rank, self._heads.get((function_id, state), rank))

    def rediscover(self, function_ids: Iterable[int]) -> None:
        """Find the jobs that nobody has announced: those of other engines, living or not."""
        self.note(self.find([Head(function_id, state, _BEGINNING) for function_id in function_ids for state in QUEUES]))

    def find(self, heads: list[Head]) -> list[Head]:
        """Where these queues now begin, leaving out the empty ones."""
        return [Head(*row) for row in sql.run("find_heads", queues=as_json(heads))] if heads else []

    def advance(self, read: Iterable[Head], found: Iterable[Head]) -> None:
        """Only once what was taken from them is committed. They go to the back of the line."""
        for head in read:
            self._heads.pop((head.function_id, head.state), None)
        self.note(found)

    def current(self, heads: Iterable[Head]) -> list[Head]:
        keys = dict.fromkeys((head.function_id, head.state) for head in heads)
        return [Head(*key, self._heads[key]) for key in keys]

    def claimable(self) -> list[Head]:
        heads = [Head(*key, rank) for key, rank in self._heads.items() if key[1] in ("fresh", "ready")]
        # Within a function, the runs in progress come before those that have yet to start.
        places = {function_id: place for place, (function_id, _, _) in reversed(list(enumerate(heads)))}
        return sorted(heads, key=lambda head: (places[head.function_id], head.state == "fresh"))

    def held(self) -> list[Head]:
        return [Head(*key, rank) for key, rank in self._heads.items() if key[1] == "held"]

    def due(self, now: datetime) -> list[Head]:
        return [Head(*key, rank) for key, rank in self._heads.items() if key[1] == "timed" and rank <= now]

    def next_timer(self) -> datetime | None:
        return min((rank for (_, state), rank in self._heads.items() if state == "timed"), default=None)
