"""Durations and deadlines as the SDKs write them."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime, parsedate_tz
from reprlib import repr as abbreviate

import durationpy

# Go counts nanoseconds in 64 bits, which comes to about 292 years.
MAX_DURATION = timedelta(microseconds=2**63 // 1000)

# The library accepts more than the protocol does: signs, months and years.
_DURATION = re.compile(r"0|(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[nuµμm]s|[smhdw]))*", re.ASCII)
_ISO_8601 = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?", re.ASCII | re.IGNORECASE)


def parse_duration(text: str) -> timedelta:
    """Read number-and-unit pairs such as `1w2d3h` or `1.5h`. The TypeScript SDK writes zero as an empty string."""
    if not _DURATION.fullmatch(text):
        raise ValueError(f"{abbreviate(text)} is not a duration. Use ns, us, ms, s, m, h, d or w, as in 1h30m.")
    try:
        duration: timedelta = durationpy.from_str(text or "0")
    except durationpy.DurationError:
        duration = timedelta.max
    if duration > MAX_DURATION:
        raise ValueError(f"The duration {abbreviate(text)} is too long. The most is 292 years.")
    return duration


def parse_deadline(text: str, now: datetime) -> datetime:
    """Read a duration from `now`, or a time, as an instant in UTC. A time with no zone is in UTC."""
    length = text.removeprefix("-")  # the Go SDK writes a time in the past as a negative duration
    try:
        if _DURATION.fullmatch(length):
            return now.astimezone(UTC) + parse_duration(length) * (1 if length == text else -1)
        if moment := _parse_time(text):
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"The deadline {abbreviate(text)} is out of range.") from error
    raise ValueError(f"{abbreviate(text)} is neither a duration such as 1h30m nor a time such as 2030-01-31T09:00:00Z.")


def _parse_time(text: str) -> datetime | None:
    """As ISO 8601, or as HTTP and mail write it."""
    if _ISO_8601.fullmatch(text):
        return datetime.fromisoformat(text.upper())
    return parsedate_to_datetime(text) if parsedate_tz(text) else None
