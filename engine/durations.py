"""Durations and deadlines as the SDKs write them."""

import re
from datetime import UTC, datetime, timedelta
from reprlib import repr as abbreviate

import durationpy

# Go counts nanoseconds in 64 bits, which comes to about 292 years.
MAX_DURATION = timedelta(microseconds=2**63 // 1000)

# Both libraries accept more than the protocol does: signs, months and years; dates without a time or an offset.
_DURATION = re.compile(r"0|(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[nuµμm]s|[smhdw]))*", re.ASCII)
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)", re.ASCII | re.IGNORECASE)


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
    """Read a duration from `now`, or an RFC 3339 time, as an instant in UTC."""
    try:
        if _DURATION.fullmatch(text):
            return now.astimezone(UTC) + parse_duration(text)
        if _RFC_3339.fullmatch(text):
            return datetime.fromisoformat(text.upper()).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"The deadline {abbreviate(text)} is out of range.") from error
    raise ValueError(f"{abbreviate(text)} is neither a duration such as 1h30m nor a time such as 2030-01-31T09:00:00Z.")
