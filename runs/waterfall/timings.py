"""When things happened. Every time is in milliseconds from the moment the run was queued."""

from collections.abc import Iterable
from typing import NamedTuple

from runs.models import OPEN_STATUSES, Attempt

Span = tuple[float, float]
Phase = tuple[float, float, str]  # the last is its style: queue, backoff, sleep, wait, or "work" and an outcome

PAUSES: dict[str, str] = {Attempt.Kind.SLEEP.value: "sleep", **dict.fromkeys(Attempt.WAITS, "wait")}
_UNTIMED = (Attempt.Kind.LOCAL_ACTIVITY, Attempt.Kind.SIGNAL_RECEIVED)  # only their ends are recorded


class Timing(NamedTuple):
    """As much of an attempt as is drawn. Ten thousand of these load several times faster than models do."""

    step_key: str
    number: int
    parent_key: str | None
    name: str
    kind: str
    status: str
    duration_ms: float | None
    child_run_id: str | None
    queued: float | None
    started: float | None
    ended: float | None
    wake: float | None
    kept_from: str | None = None  # the run in which it executed, if not this one
    position: int | None = None

    @property
    def outcome(self) -> str:
        return "failed" if self.status == "retrying" else self.status

    def phases(self, end: float) -> list[Phase]:
        """One that is still open lasts until `end`. Clocks disagree, so no phase may end before it begins."""
        if self.kept_from:
            return []
        queued, started, until = self.queued, self.started, self._until(end)
        if pause := PAUSES.get(self.kind):
            return [(until if started is None else min(started, until), until, pause)]
        phases = []
        if queued is not None and queued < (left_queue := until if started is None else started):
            phases.append((queued, left_queue, "queue"))
        if started is not None:
            phases.append((started, max(started, until), f"work {self.outcome}"))
        if self.wake is not None and until < min(self.wake, end):
            phases.append((until, min(self.wake, end), "backoff"))
        return phases

    def lasted(self, end: float) -> float | None:
        if self.duration_ms is not None or self.started is None or self.kind in _UNTIMED:
            return self.duration_ms
        return None if self._was_lost else max(0, self._until(end) - self.started)

    @property
    def _was_lost(self) -> bool:
        """It is over, but its source never said when it ended."""
        return self.ended is None and self.status not in OPEN_STATUSES

    def _until(self, end: float) -> float:
        if self._was_lost:
            return next((time for time in (self.started, self.queued) if time is not None), end)
        return end if self.ended is None else self.ended


def merge(spans: Iterable[Span], gap: float = 0) -> list[Span]:
    """In order, with those that overlap or lie within `gap` of each other joined."""
    merged: list[Span] = []
    for since, until in sorted(spans):
        if not merged or since > merged[-1][1] + gap:
            merged.append((since, until))
        elif until > merged[-1][1]:
            merged[-1] = (merged[-1][0], until)
    return merged


def length(spans: Iterable[Span]) -> float:
    return sum(until - since for since, until in spans)
