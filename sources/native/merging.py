"""Joins a report to what is known of its run. Whichever is further along counts, and the other fills its gaps."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from runs.models import OPEN_STATUSES, STATUS_PRECEDENCE, Attempt, Status
from runs.waterfall import timings
from sources.native.reading import FINISHED, UNKNOWN_TIME
from sources.rows import AttemptRow, RunRow
from ui.formats import milliseconds_between
from ui.periods import EARLIEST, LATEST

Row = TypeVar("Row", RunRow, AttemptRow)
AttemptKey = tuple[str, int]

# These are true of one status, and so say nothing about another.
_OF_ITS_STATUS = {
    *("output", "error", "error_type", "error_message", "ended_at", "duration_ms", "active_ms", "external_status"),
    *("failed_step", "failed_step_key", "cancel_reason", "cancel_event_id"),
}
_MILLISECOND = timedelta(milliseconds=1)


@dataclass
class Known:
    run: RunRow
    attempts: dict[AttemptKey, AttemptRow]


def merge(known: Known | None, run: RunRow, attempts: Collection[AttemptRow], now: datetime) -> Known:
    """Changes none of its arguments, so that the caller can tell what is new."""
    merged = {key: replace(attempt) for key, attempt in known.attempts.items()} if known else {}
    is_stale = known is not None and _is_stale(known, attempts)
    for attempt in attempts:
        key = attempt.step_key, attempt.number
        merged[key] = (
            _joined(merged[key], attempt, is_stale, not run.copied_from) if key in merged else replace(attempt)
        )
    run = _joined(_as_reported(known), run, is_stale, True) if known else replace(run)

    last = dict(sorted(merged.keys()))  # each step's highest number
    for (step_key, number), attempt in merged.items():
        attempt.latest = number == last[step_key]
        if not run.copied_from:
            _complete_attempt(attempt, run, now)
    if not run.copied_from:
        if run.status not in OPEN_STATUSES and not run.ended_at:
            run.ended_at = now if known else reported_end(run, attempts) or now
        _complete_run(run, merged.values(), now)
    else:
        # One that was queued after its end would be counted in a range, and missing from its list.
        queued_at = run.started_at if run.queued_at == UNKNOWN_TIME else run.queued_at
        run.queued_at = _earliest(queued_at, run.ended_at) or now
    return Known(run, merged)


def reported_end(run: RunRow, attempts: Collection[AttemptRow]) -> datetime | None:
    """If the report tells when."""
    return None if run.status in OPEN_STATUSES else run.ended_at or max(_times(attempts), default=None)


def _stage(row: RunRow | AttemptRow) -> int:
    if row.status == Status.QUEUED:
        return 0
    if row.status == Status.RETRYING and isinstance(row, AttemptRow):
        return 3
    if row.status in OPEN_STATUSES:
        return 1
    # Perhaps only because its run has ended, and its own ending is yet to be told.
    return 2 if isinstance(row, AttemptRow) and row.status == Status.CANCELLED and not row.ended_at else 4


def _is_stale(known: Known, attempts: Collection[AttemptRow]) -> bool:
    """Whether the report's steps show that it was written before something that is already known."""
    for attempt in attempts:
        if (stored := known.attempts.get((attempt.step_key, attempt.number))) and _stage(attempt) < _stage(stored):
            return True
    reported, stored_at = max(_times(attempts), default=None), max(_times(known.attempts.values()), default=None)
    return bool(reported and stored_at and reported < stored_at)


def _joined(old: Row, new: Row, is_stale: bool, fills_gaps: bool) -> Row:
    is_news = _stage(new) > _stage(old) or (_stage(new) == _stage(old) and old.status in OPEN_STATUSES and not is_stale)
    row, other = (replace(new), old) if is_news else (replace(old), new)
    if not fills_gaps:
        return row
    is_failure = {row.status, other.status} <= {Status.FAILED, Status.RETRYING} and isinstance(row, AttemptRow)
    for name in row.__struct_fields__:
        if getattr(row, name) is None and (row.status == other.status or is_failure or name not in _OF_ITS_STATUS):
            setattr(row, name, getattr(other, name))
    if isinstance(row, RunRow):
        row.queued_at, row.started_at = min(row.queued_at, other.queued_at), _earliest(row.started_at, other.started_at)
    elif row.kind == Attempt.Kind.RUN:
        row.kind = other.kind
    return row


def _as_reported(known: Known) -> RunRow:
    """Without what was only worked out, since news may change that."""
    run = replace(known.run)
    if not run.copied_from:
        if _status_of_steps(known.attempts.values()):
            run.status = Status.RUNNING.value
        if run.active_ms == _active_ms(run, known.attempts.values()):
            run.active_ms = None
        if run.duration_ms == milliseconds_between(run.started_at, run.ended_at):
            run.duration_ms = None
    return run


def _complete_attempt(attempt: AttemptRow, run: RunRow, now: datetime) -> None:
    attempt.started_at = attempt.started_at or _implied_start(attempt)
    if attempt.status in OPEN_STATUSES and not (attempt.latest and run.status in OPEN_STATUSES):
        attempt.status = Status.FAILED.value if attempt.status == Status.RETRYING else Status.CANCELLED.value
    if attempt.started_at and attempt.status in FINISHED and not attempt.ended_at:
        lasted = now - attempt.started_at if attempt.duration_ms is None else attempt.duration_ms * _MILLISECOND
        attempt.ended_at = attempt.started_at + min(lasted, LATEST - attempt.started_at)
    if attempt.started_at and attempt.ended_at:
        attempt.ended_at = max(attempt.started_at, attempt.ended_at)
        if attempt.duration_ms is None and attempt.kind not in timings.PAUSES:
            attempt.duration_ms = milliseconds_between(attempt.started_at, attempt.ended_at)


def _complete_run(run: RunRow, attempts: Collection[AttemptRow], now: datetime) -> None:
    starts = [attempt.started_at for attempt in attempts if attempt.started_at]
    queued_at = None if run.queued_at == UNKNOWN_TIME else run.queued_at
    run.started_at = _earliest(run.started_at or _implied_start(run), *starts)
    if run.ended_at is None:
        run.status = _status_of_steps(attempts) or run.status
        if run.status != Status.QUEUED:
            run.started_at = run.started_at or max(now, queued_at or now)
    else:
        # Lists find a step through its run, so the run's life must cover the start of each.
        run.ended_at = max([run.ended_at, *starts])
        if run.started_at or run.status != Status.CANCELLED:
            run.started_at = min(run.started_at or queued_at or run.ended_at, run.ended_at)
        if run.duration_ms is None:
            run.duration_ms = milliseconds_between(run.started_at, run.ended_at)
        if run.active_ms is None:
            run.active_ms = _active_ms(run, attempts)
    run.queued_at = _earliest(queued_at, run.started_at, run.ended_at, *_times(attempts)) or now
    if run.status == Status.FAILED:
        _blame(run, attempts)


def _implied_start(row: RunRow | AttemptRow) -> datetime | None:
    if row.ended_at is None or row.duration_ms is None:
        return None
    return row.ended_at - min(row.duration_ms * _MILLISECOND, row.ended_at - EARLIEST)


def _status_of_steps(attempts: Iterable[AttemptRow]) -> str | None:
    statuses = {attempt.status for attempt in attempts}
    return next((status for status in STATUS_PRECEDENCE if status in statuses), None)


def _blame(run: RunRow, attempts: Iterable[AttemptRow]) -> None:
    """The step that was named, else the one that failed with the run's message, else the last to fail."""
    steps = [attempt for attempt in attempts if attempt.latest]
    if run.failed_step_key:
        steps = [step for step in steps if step.step_key == run.failed_step_key]
    elif run.failed_step:
        steps = [step for step in steps if step.name == run.failed_step]
    else:
        steps = [step for step in steps if step.status == Status.FAILED]
    if steps:
        step = max(steps, key=lambda one: (one.error_message == run.error_message, one.ended_at or run.queued_at))
        run.failed_step, run.failed_step_key = step.name, step.step_key
        if run.error is None and run.error_message is None:
            run.error, run.error_type, run.error_message = step.error, step.error_type, step.error_message


def _active_ms(run: RunRow, attempts: Iterable[AttemptRow]) -> float | None:
    """Steps that ran side by side count once. With no timed steps, the run was at work throughout."""
    timed = [(one.kind, one.started_at, one.ended_at) for one in attempts if one.started_at and one.ended_at]
    if not timed or not (start := run.started_at):
        return run.duration_ms
    working = ((since, until) for kind, since, until in timed if kind not in timings.PAUSES)
    spans = (((since - start) / _MILLISECOND, (until - start) / _MILLISECOND) for since, until in working)
    return round(float(timings.length(timings.merge(spans))), 3)


def _times(attempts: Iterable[AttemptRow]) -> list[datetime]:
    return [moment for one in attempts for moment in (one.queued_at, one.started_at, one.ended_at) if moment]


def _earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)
