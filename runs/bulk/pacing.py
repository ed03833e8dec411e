"""How many replays may start now, under a canary, a rate and a brake. It is pure: the caller reads and saves."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from runs.models import BulkAction
from ui.formats import counted

CHUNK = 500
WHOLE_REPLAYS_CHUNK = 4_000  # they copy no steps, so this many hold their locks for no longer
_SECONDS_BETWEEN_LOOKS = 0.5
_LONGEST_WAIT_SECONDS = 2  # so that a slow rate is not taken for a stalled action
_CATCH_UP = timedelta(seconds=3)  # the most lost time that a rate makes up for
_FEWEST_UNSETTLED, _PASSES_PER_UNSETTLED = 10, 5


@dataclass(frozen=True)
class Allowance:
    runs: int
    wait_seconds: float = 0


def is_canary(action: BulkAction) -> bool:
    """Whether every replay so far is a canary."""
    return action.canary is not None and action.done <= action.canary


def why_stop(action: BulkAction, cancelled: int) -> str | None:
    if is_canary(action) and (action.failed or cancelled):
        return f"A canary {'failed' if action.failed else 'was cancelled'}, so the rest were not replayed."
    if action.brake and action.failed >= action.brake:
        return f"The brake stopped it: {counted(action.failed, 'replay')} failed."
    return None


def allowance(action: BulkAction, unsettled: int, now: datetime) -> Allowance:
    """`unsettled` is how many watched replays have neither passed nor failed."""
    room = WHOLE_REPLAYS_CHUNK if action.verb == action.Verb.REPLAY and not action.from_failed_step else CHUNK
    if action.canary and is_canary(action) and (unsettled or action.done < action.canary):
        room = min(room, action.canary - action.done)
    elif action.brake:
        # A brake can only stop what has not started, so few go at first, and more as they pass.
        passed = action.done - action.failed - unsettled
        room = min(room, max(_FEWEST_UNSETTLED, action.brake, passed // _PASSES_PER_UNSETTLED) - unsettled)
    if room <= 0:
        return Allowance(0, _SECONDS_BETWEEN_LOOKS)
    if not action.rate:
        return Allowance(room)
    ahead = now - _paced_from(action, now)
    if ahead < timedelta(0):
        return Allowance(0, min(max(-ahead.total_seconds(), _SECONDS_BETWEEN_LOOKS), _LONGEST_WAIT_SECONDS))
    return Allowance(min(room, 1 + ahead // _interval(action.rate)))


def paced_until(action: BulkAction, started: int, now: datetime) -> datetime | None:
    return _paced_from(action, now) + started * _interval(action.rate) if action.rate else None


def _paced_from(action: BulkAction, now: datetime) -> datetime:
    return max(action.paced_until or now, now - _CATCH_UP)


def _interval(rate: int) -> timedelta:
    return timedelta(minutes=1) / rate
