"""Durations counted in logarithmic bins, whose middles are within 2% of everything in them.

A histogram is stored as cells of a bin and a signed count, as PostgreSQL's `int2send` and `int4send` write them. A bin
may come more than once, so joining two histograms end to end adds them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_CELL = np.dtype([("bin", ">i2"), ("count", ">i4")])
_GROWTH = 1.04  # as in the SQL function `duration_bin`
MOST_ERROR = 0.02
_FIRST_SLOW_BIN = 1 + int(math.log(60_000_000, _GROWTH))  # a minute's, as in the SQL function `count_slow_step`
_SHARES = np.array([0.5, 0.9, 0.99])


class Percentiles(NamedTuple):
    """In milliseconds."""

    p50: float
    p90: float
    p99: float


def percentiles(histogram: bytes | None) -> Percentiles | None:
    """Interpolated between the two nearest durations, as SQL's `percentile_cont` is."""
    reached = _counts(histogram).cumsum()
    if not reached.size or not reached[-1]:
        return None
    ranks = _SHARES * (reached[-1] - 1)
    bins = reached.searchsorted([np.floor(ranks), np.ceil(ranks)], side="right")
    lower, upper = np.where(bins > 0, 0.002 * _GROWTH**bins / (1 + _GROWTH), 0)
    return Percentiles(*(lower + (upper - lower) * (ranks % 1)).tolist())


def count_from(histogram: bytes | None, milliseconds: float) -> int:
    """In this duration's bin, the one before it, and all above."""
    first = int(math.log(1000 * milliseconds, _GROWTH)) if milliseconds >= 0.001 else 0
    return int(_counts(histogram)[first:].sum())


def without_slow(histogram: bytes) -> bytes:
    """What is left of steps' durations when those that `Measure.SLOW_STEPS` has are taken out."""
    cells = np.frombuffer(histogram, _CELL)
    return cells[cells["bin"] < _FIRST_SLOW_BIN].tobytes()


def tidy(histogram: bytes | None) -> bytes | None:
    """The same histogram with each bin once, and no empty one."""
    counts = _counts(histogram)
    (bins,) = counts.nonzero()
    cells = np.empty(bins.size, _CELL)
    cells["bin"], cells["count"] = bins, counts[bins]
    return cells.tobytes() or None


def _counts(histogram: bytes | None) -> NDArray[np.number]:
    cells = np.frombuffer(histogram or b"", _CELL)
    return np.bincount(cells["bin"], cells["count"])
