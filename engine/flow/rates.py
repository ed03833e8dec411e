"""The token bucket behind throttle, rate limit, idempotency and event ids. Its whole state is when it will be full."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Rate:
    interval: timedelta  # in which one token comes back
    capacity: int

    @classmethod
    def of(cls, limit: int, period: timedelta, capacity: int) -> Self:
        # Rounded up, so that it never runs fast.
        return cls(-(-period // (limit * _MICROSECOND)) * _MICROSECOND, capacity)

    def tokens(self, full_at: datetime | None, now: datetime) -> int:
        missing = -((now - full_at) // self.interval) if full_at and full_at > now else 0
        return max(0, self.capacity - missing)

    def spend(self, full_at: datetime | None, now: datetime) -> datetime:
        return max(full_at or now, now) + self.interval

    def settle(self, full_at: datetime | None, now: datetime) -> datetime | None:
        """A bucket drained under a slower rate is no more than empty under this one."""
        is_in_debt = full_at and (full_at - now) / self.interval > self.capacity
        return now + self.capacity * self.interval if is_in_debt else full_at

    def next_token_at(self, full_at: datetime) -> datetime:
        """For a bucket that is empty."""
        return full_at - (self.capacity - 1) * self.interval


ONCE_A_DAY = Rate(timedelta(hours=24), 1)
