"""What each fault cost. Faults overlap, so one can lengthen the figures of another."""

import math
from collections import defaultdict
from itertools import pairwise
from statistics import median
from typing import NamedTuple

_COLUMNS = ("It is back", "Intake paused", "Runs paused", "Calls settled")
_SECONDS_TO_STRIKE = 1  # a cut goes on for a moment, and catches the leases that are taken meanwhile


class Strike(NamedTuple):
    name: str
    at: float
    back_at: float


def print_recovery(strikes, receipts, runs, leases):
    acknowledged = sorted(receipt.acknowledged_at for receipt in receipts)
    ended = sorted(run.ended_at for run in runs if run.ended_at)
    costs, previous = defaultdict(list), -math.inf
    load_ends_at = max((receipt.sent_at for receipt in receipts), default=0)
    for (name, at, back_at), next_at in zip(strikes, [*(one.at for one in strikes[1:]), load_ends_at], strict=False):
        # A lease that an earlier fault caught is charged to that one.
        until = at + _SECONDS_TO_STRIKE
        settled_at = max((last for first, last in leases.values() if previous < first <= until), default=at)
        pauses = (_longest_pause(moments, at, next_at) for moments in (acknowledged, ended))
        costs[name].append([back_at - at, *pauses, max(0, settled_at - at)])
        previous = until

    print("\nSeconds, median and worst:\n")
    print(f"{'Fault':25} Times", *(f"{column:>14}" for column in _COLUMNS))
    for name, rows in sorted(costs.items()):
        cells = (f"{median(column):8.1f} {max(column):5.1f}" for column in zip(*rows, strict=True))
        print(f"{name:25} {len(rows):5}", *cells)


def _longest_pause(moments, since, until):
    """Of those that begin before the next fault, counted from this one at the earliest."""
    return max(
        (end - max(start, since) for start, end in pairwise(moments) if since < end and start < until), default=0
    )
