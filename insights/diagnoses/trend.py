"""Which way a backlog is going, from its peak in each minute. No I/O.

A peak is the minute's last sample while the backlog grows, and its first while it shrinks.
"""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from statistics import fmean
from typing import NamedTuple

LEAST_SIZE = 10
_LEAST_MINUTES = 3
_MINUTES_AVERAGED = 5


class Trend(NamedTuple):
    size: int
    change: float  # a minute
    minutes: int  # the whole ones over which that was measured
    age: int  # the whole minutes for which there has been a backlog


def trend_of(peaks: Sequence[int]) -> Trend | None:
    """The last peak is of the unfinished minute. None for a backlog too small or too brief to judge."""
    sizes = list(takewhile(lambda size: size >= LEAST_SIZE, reversed(peaks)))[::-1]
    if len(sizes) < _LEAST_MINUTES:
        return None
    changes = [after - before for before, after in pairwise(sizes)]
    if changes[-1] >= 0:
        changes.pop()  # its rise is not over
    falls = list(takewhile(lambda change: change <= 0, reversed(changes)))
    # One burst does not say what comes next, but bursts that keep coming do.
    if len(falls) >= _LEAST_MINUTES or (falls and sum(change > 0 for change in changes) < 2):
        changes = _telling(falls[:-1] or falls)  # the earliest began partway through its minute
    elif len(changes) > _MINUTES_AVERAGED and not falls and min(changes[-_LEAST_MINUTES:]) >= 0:
        changes = changes[-_LEAST_MINUTES:]
    return Trend(sizes[-1], fmean(changes), len(changes), len(sizes) - 1)


def _telling(falls: list[int]) -> list[int]:
    """The minutes to judge a drain by, from the latest. One that stood still is a stall only if the drain was brisk."""
    still = list(takewhile(lambda change: change == 0, falls))
    if len(still) > 1 and -fmean(falls) * len(still) >= LEAST_SIZE:
        return still
    latest = falls[:_MINUTES_AVERAGED]
    return latest if -sum(latest) >= LEAST_SIZE else falls
