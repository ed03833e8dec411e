"""When a failed attempt is tried again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from engine.durations import parse_deadline

_BACKOFF_SECONDS = (15, 30, 60, 120, 300, 600, 1200, 2400, 3600, 7200)
_JITTER_SECONDS = 30
_SHORTEST_ASKED, _LONGEST_ASKED = timedelta(seconds=1), timedelta(hours=24)


@dataclass(frozen=True)
class RetryPolicy:
    fixed_interval: timedelta | None
    random: Callable[[], float]

    def retry_at(self, attempt: int, failed_at: datetime, retry_after: str | None) -> datetime:
        """`attempt` counts from 0. `retry_after` is the app's own wish: whole seconds, or a time."""
        if retry_after:
            with suppress(ValueError):
                asked = parse_deadline(f"{retry_after}s" if retry_after.isdecimal() else retry_after, failed_at)
                return failed_at + min(max(asked - failed_at, _SHORTEST_ASKED), _LONGEST_ASKED)
        if self.fixed_interval is not None:
            return failed_at + self.fixed_interval
        backoff = _BACKOFF_SECONDS[min(attempt, len(_BACKOFF_SECONDS) - 1)]
        return failed_at + timedelta(seconds=backoff + _JITTER_SECONDS * self.random())
