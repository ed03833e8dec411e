"""The shape of the 30 days: when customers come, what goes wrong, and what is deployed."""

import math
import random
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus
from itertools import accumulate
from typing import NamedTuple

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
LENGTH = 30 * DAY

_SLICE = timedelta(minutes=10)
_BY_HOUR = (36, 30, 27, 26, 28, 35, 48, 64, 80, 92, 99, 104, 110, 106, 99, 96, 100, 110, 122, 128, 116, 92, 66, 47)
_BY_WEEKDAY = (1.08, 1.05, 1.03, 1.0, 0.93, 0.72, 0.8)
_GROWTH = 2.2  # over the whole length
# Hours in UTC at which the bad deploy may come, each with that of the slow-down before it. All are busy ones.
_BAD_HOURS = {9.3: -5.8, 14.2: 8.7, 19.1: 13.6}
_UP_HOURS = (5.85, 17.85)  # at which a downtime may end; the warehouse counts its stock in the hour before each


@dataclass(frozen=True)
class Incident:
    since: datetime
    length: timedelta
    service: str = ""
    slowdown: float = 1
    fault: HTTPStatus | None = None
    fault_share: float = 0
    queue_delay: timedelta = timedelta(0)  # at its worst, for functions with a concurrency limit
    traffic: float = 1

    def severity(self, moment: datetime) -> float:
        """From 0 outside it to 1 at its middle."""
        progress = (moment - self.since) / self.length
        return math.sin(math.pi * progress) if 0 < progress < 1 else 0


class Downtime(NamedTuple):
    """Of Stepwell itself."""

    since: datetime
    until: datetime

    def delayed(self, moment: datetime) -> datetime:
        """When something that was due then could happen."""
        return self.until if self.since <= moment < self.until else moment


class Deploy(NamedTuple):
    at: datetime
    app: str
    added: Sequence[str] = ()
    error: str = ""


class Timeline:
    """Its landmarks are at fixed times of day, so that two seedings on one day tell the same story."""

    def __init__(self, now: datetime) -> None:
        self.now, self.start = now, now - LENGTH
        today = now.replace(hour=0, minute=0, second=0, microsecond=0)
        slots = [[day + hour * HOUR for hour in pair] for day in (today - DAY, today) for pair in _BAD_HOURS.items()]
        broken_at, slow_at = max(slot for slot in slots if slot[0] <= now - 3.5 * HOUR)
        outage = 2.4 * HOUR
        up_at = max(at for day in (today - DAY, today) for hour in _UP_HOURS if (at := day + hour * HOUR) <= now - HOUR)
        self.downtime = Downtime(up_at - 0.9 * HOUR, up_at)

        def ago(days: int, hour: float) -> datetime:
            return today - days * DAY + hour * HOUR

        self.incidents = [
            # A deploy with the wrong key for the carrier, which the next deploy puts right.
            Incident(broken_at, outage, "carrier", fault=HTTPStatus.UNAUTHORIZED, fault_share=1),
            Incident(slow_at, 3.5 * HOUR, "carrier", slowdown=9, queue_delay=0.9 * HOUR),
            Incident(ago(4, 8), 14 * HOUR, "model", slowdown=6, fault=HTTPStatus.TOO_MANY_REQUESTS, fault_share=0.35),
            Incident(ago(9, 17), 2 * HOUR, "payment provider", fault=HTTPStatus.SERVICE_UNAVAILABLE, fault_share=0.9),
            # A sale.
            Incident(ago(15, 10), 11 * HOUR, "database", slowdown=4, queue_delay=1.2 * HOUR, traffic=3),
        ]
        self.deploys = [
            Deploy(ago(25, 10.4), "example-shop", ("summarise-review",)),
            Deploy(ago(19, 15.1), "example-shop", ("reward-big-order",)),
            Deploy(ago(12, 11.6), "example-warehouse", error="The app answered 502 Bad Gateway."),
            Deploy(ago(12, 11.7), "example-warehouse"),
            Deploy(ago(6, 13.8), "example-shop"),
            Deploy(broken_at, "example-warehouse"),
            Deploy(broken_at + outage, "example-warehouse"),
        ]
        self._totals = [0, *accumulate(self._traffic(self.start + n * _SLICE) for n in range(LENGTH // _SLICE))]

    def moment_at(self, share: float) -> datetime:
        """The time by which this share of all customers had come."""
        wanted = share * self._totals[-1]
        place = min(bisect_right(self._totals, wanted), len(self._totals) - 1) - 1
        before, after = self._totals[place : place + 2]
        return self.start + (place + (wanted - before) / (after - before)) * _SLICE

    def share_by(self, moment: datetime) -> float:
        """The inverse of `moment_at`."""
        place, part = divmod(max(moment - self.start, timedelta(0)) / _SLICE, 1)
        if moment >= self.now:
            return 1
        before, after = self._totals[int(place) : int(place) + 2]
        return (before + part * (after - before)) / self._totals[-1]

    def queue_delay(self, moment: datetime) -> timedelta:
        return max(incident.queue_delay * incident.severity(moment) ** 2 for incident in self.incidents)

    def _traffic(self, moment: datetime) -> float:
        part = moment.minute / 60
        daily = _BY_HOUR[moment.hour] * (1 - part) + _BY_HOUR[(moment.hour + 1) % 24] * part
        growth: float = _GROWTH ** ((moment - self.start) / LENGTH)
        rush = max(1 + (incident.traffic - 1) * incident.severity(moment) for incident in self.incidents)
        luck_of_the_day = random.Random(moment.toordinal()).uniform(0.92, 1.08)
        return daily * _BY_WEEKDAY[moment.weekday()] * growth * rush * luck_of_the_day * random.lognormvariate(0, 0.1)
