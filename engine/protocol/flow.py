"""A function's flow-control options, as the SDKs register them."""

import math
from datetime import timedelta
from typing import Annotated, Literal

import msgspec

from engine.limits import MAX_BATCH_EVENTS
from engine.protocol.fields import Duration, Formula

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
_SECOND, _CENTURY = timedelta(seconds=1), timedelta(days=36_525)


class Concurrency(msgspec.Struct):
    limit: float | None = None  # JavaScript's Infinity arrives as null
    key: Formula | None = None
    scope: str | None = None

    def __post_init__(self) -> None:
        self.scope = (self.scope or "fn").lower()
        if self.scope not in ("fn", "env", "account"):
            raise ValueError("a concurrency limit's scope is fn, env or account")
        if self.scope != "fn" and not self.key:
            raise ValueError(f'a concurrency limit with the scope "{self.scope}" needs a key')

    @property
    def slots(self) -> int:
        """0 for no limit."""
        return math.ceil(self.limit) if self.limit and 0 < self.limit < 2**31 else 0


class Throttle(msgspec.Struct):
    limit: _Count
    period: Duration
    burst: _Count | None = None
    key: Formula | None = None

    def __post_init__(self) -> None:
        self.limit = max(self.limit, 1)
        _check_rate(self.limit, self.period, timedelta(days=366))
        if (self.burst or 0) / self.limit * self.period.total_seconds() > _CENTURY.total_seconds():
            raise ValueError("the burst would take more than 100 years to come back at this rate")


class RateLimit(msgspec.Struct):
    limit: _Count
    period: Duration
    key: Formula | None = None

    def __post_init__(self) -> None:
        _check_rate(self.limit, self.period, timedelta(days=1))


class Debounce(msgspec.Struct):
    period: Duration
    timeout: Duration | None = None
    key: Formula | None = None

    def __post_init__(self) -> None:
        if not _SECOND <= self.period <= timedelta(days=7):
            raise ValueError("the period must be from 1 second to 7 days")


class Batch(msgspec.Struct, rename={"max_size": "maxSize", "condition": "if"}):
    max_size: Annotated[int, msgspec.Meta(ge=1)]
    timeout: Duration
    key: Formula | None = None
    condition: Formula | None = None

    def __post_init__(self) -> None:
        self.max_size = min(self.max_size, MAX_BATCH_EVENTS)
        if self.timeout < _SECOND:
            raise ValueError("the timeout must be 1 second or more")


class Priority(msgspec.Struct):
    run: Formula | None = None


class Singleton(msgspec.Struct):
    mode: Literal["skip", "cancel"] = "skip"
    key: Formula | None = None


class Timeouts(msgspec.Struct):
    start: Duration | None = None
    finish: Duration | None = None


class FlowOptions(msgspec.Struct, kw_only=True, rename="camel"):
    concurrency: float | Concurrency | list[Concurrency] | None = None
    # The Go SDK's `concurrency.fn`: a limit on open runs, where the other is on calls.
    run_concurrency: Annotated[list[Concurrency], msgspec.Meta(max_length=1)] | None = None
    throttle: Throttle | None = None
    rate_limit: RateLimit | None = None
    idempotency: Formula | None = None
    debounce: Debounce | None = None
    batch: Batch | None = msgspec.field(default=None, name="batchEvents")
    priority: Priority | None = None
    singleton: Singleton | None = None
    timeouts: Timeouts | None = None

    def __post_init__(self) -> None:
        if self.priority and not self.priority.run:
            self.priority = None
        if len(self.concurrency_limits) > 2:
            raise ValueError("it may have two concurrency limits at most")

    @property
    def concurrency_limits(self) -> list[Concurrency]:
        sent = Concurrency(self.concurrency) if isinstance(self.concurrency, int | float) else self.concurrency
        return [one for one in (sent if isinstance(sent, list) else [sent]) if one and one.slots]


def _check_rate(limit: int, period: timedelta, longest: timedelta) -> None:
    if not limit:
        raise ValueError("the limit must be 1 or more")
    if not timedelta(0) < period <= longest:
        raise ValueError(f"the period must be above zero and at most {longest.days * 24:,} hours")
