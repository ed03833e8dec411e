"""The kinds of rule, with the settings that each takes."""

from dataclasses import dataclass
from datetime import timedelta

from ui.formats import counted, format_duration, format_percent
from ui.periods import DAY, MINUTE

_QUARTER, _HOUR = 15 * MINUTE, 60 * MINUTE


@dataclass(frozen=True)
class Kind:
    """A setting's value here is its default. The kind does not take one that is None."""

    label: str
    meaning: str
    threshold: float | None = None
    window: timedelta | None = None
    min_runs: int | None = None
    longest_window: timedelta = DAY
    settle: timedelta = 5 * MINUTE  # for which all must be well before its alert resolves


KINDS = {
    "failure_rate": Kind(
        "Failure rate", "Failed runs, as a share of those that failed or completed.", 0.05, _QUARTER, 20
    ),
    "backlog": Kind("Backlog", "Work that is due and has no slot yet.", 1_000),
    "p99": Kind("p99 duration", "The time in which a run's code was executing.", 30_000, _QUARTER, 10),
    "new_error": Kind(
        "New error", "A run has failed in an error group that was never seen before.", window=_HOUR, settle=timedelta()
    ),
    "missed_cron": Kind(
        "Missed cron", "A tick is overdue, or was found missed and is not backfilled.", window=_HOUR, settle=timedelta()
    ),
    "failed_sync": Kind("Failed sync", "The latest sync of an app or a Temporal namespace failed."),
    "quiet_event": Kind(
        "Quiet event", "An event has stopped coming.", window=_HOUR, longest_window=90 * DAY, settle=timedelta()
    ),
}


def format_figure(kind: str, value: float) -> str:
    match kind:
        case "failure_rate":
            return format_percent(value)
        case "p99" | "quiet_event":
            return format_duration(value)
        case "backlog":
            return f"{value:,.0f}"
    return counted(int(value), {"new_error": "group", "missed_cron": "tick", "failed_sync": "app"}[kind])


def format_window(window: timedelta) -> str:
    """Exactly, and as the form takes it."""
    unit, length = next(one for one in (("d", DAY), ("h", _HOUR), ("m", MINUTE)) if not window % one[1])
    return f"{window // length}{unit}"
