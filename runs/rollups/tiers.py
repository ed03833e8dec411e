"""The widths at which periods are stored, and which stored periods make up a range."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ui.periods import DAY, MINUTE, ORIGIN, ceil_to, floor_to

# Each is a multiple of the one before.
TIERS = [minutes * MINUTE for minutes in (1, 15, 120, 360, 1440, 7 * 1440)]
# Single minutes are kept a day longer than they are offered, for the range that a range is compared with.
_MINUTES_OFFERED, MINUTES_KEPT = 2 * DAY, 3 * DAY
END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


class Stretch(NamedTuple):
    minutes: int
    since: datetime
    until: datetime


def finest_width(since: datetime, now: datetime) -> timedelta:
    return TIERS[0] if now - since <= _MINUTES_OFFERED else TIERS[1]


def tiers_within(since: datetime, width: timedelta) -> list[timedelta]:
    """Those whose periods never straddle two periods of this width that are counted from `since`."""
    return [tier for tier in TIERS if not width % tier and not (since - ORIGIN) % tier]


def cover(since: datetime, until: datetime, tiers: list[timedelta]) -> list[Stretch]:
    """The widest periods in the middle and narrower ones at the edges. Both ends lie on the narrowest tier."""
    if since >= until:
        return []
    *narrower, widest = tiers
    first, last = ceil_to(since, widest), floor_to(until, widest)
    if first >= last:
        return cover(since, until, narrower)
    return [*cover(since, first, narrower), Stretch(widest // MINUTE, first, last), *cover(last, until, narrower)]
