from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise

from engine.digests import short_digest


def with_jitter(ticks: Iterator[datetime], jitter: timedelta, seed: int) -> Iterator[tuple[datetime, datetime]]:
    """Each tick with the time at which to fire it: the same on every engine, and before the next tick."""
    for tick, following in pairwise(ticks):
        share = short_digest(seed, tick.timestamp()) % 1000 / 1000
        yield tick, tick + share * min(jitter, following - tick)
