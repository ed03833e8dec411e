"""The backlog as the worker would have sampled it, worked out from how long the sample runs were queued."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta

from console.samples.rows import SampleRun
from ui.periods import DAY, MINUTE, ceil_to

_FINE_FOR, _COARSE = 2 * DAY, 15 * MINUTE
_NOTICEABLE = timedelta(seconds=1)


class Backlog:
    def __init__(self, since: datetime, now: datetime) -> None:
        self._now, self._moments, self._taken = now, [], 0
        moment = ceil_to(since, MINUTE)
        while moment <= now:
            self._moments.append(moment)
            moment += MINUTE if moment >= now - _FINE_FOR - _COARSE else _COARSE
        self._sizes: list[Counter[int]] = [Counter() for _ in self._moments]

    def count(self, runs: Iterable[SampleRun]) -> None:
        for run in runs:
            left_at = run.started_at or run.ended_at or self._now
            if left_at - run.queued_at > _NOTICEABLE:
                for sizes in self._sizes[
                    bisect_left(self._moments, run.queued_at) : bisect_left(self._moments, left_at)
                ]:
                    sizes[run.function_id] += 1

    def take_until(self, moment: datetime) -> list[tuple[datetime, Counter[int]]]:
        """The samples that have not been taken yet."""
        first, self._taken = self._taken, max(self._taken, bisect_left(self._moments, moment))
        return list(zip(self._moments[first : self._taken], self._sizes[first : self._taken], strict=True))
