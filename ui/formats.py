"""Durations, times and addresses as people read them."""

import re
from datetime import datetime, timedelta

from django.utils import timezone

DASH = "\u2013"  # in place of a missing value
MOST_COUNTED = 10_000
_A_NEAR_DATE = 180 * 86_400  # seconds within which the year goes without saying
_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))


def format_duration(milliseconds: float) -> str:
    """Two units at most: 84ms, 2.4s, 3m 05s, 2d 4h."""
    if milliseconds < 9.95:
        return f"{round(max(milliseconds, 0), 1):g}ms"
    if milliseconds < 999.5:
        return f"{milliseconds:.0f}ms"
    if milliseconds < 59_950:
        return f"{round(milliseconds / 1000, 1):g}s"
    seconds = round(milliseconds / 1000)
    place = next(place for place, (_, length) in enumerate(_UNITS) if seconds >= length)
    (unit, length), (smaller_unit, smaller_length) = _UNITS[place : place + 2]
    whole, rest = seconds // length, seconds % length // smaller_length
    return f"{whole}{unit} {rest:0{1 if unit == 'd' else 2}}{smaller_unit}" if rest else f"{whole}{unit}"


def length_of(span: timedelta) -> str:
    return format_duration(span / timedelta(milliseconds=1))


def capped(count: int) -> str:
    """For a count that stops one past `MOST_COUNTED`."""
    return f"{min(count, MOST_COUNTED):,}{'+' * (count > MOST_COUNTED)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def format_percent(share: float) -> str:
    # Rounding must not hide the only failure, or the only success.
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{round(100 * share, 1):g}%"


def format_change(share: float) -> str:
    if share >= 9:
        return f"\u00d7{share + 1:,.0f}"
    return f"{share:+.0%}".replace("-", "\u2212") if round(100 * share) else "0%"


def milliseconds_between(start: datetime | None, end: datetime | None) -> float | None:
    return (end - start) / timedelta(milliseconds=1) if start and end else None


def format_relative(moment: datetime, now: datetime) -> str:
    """ "4m ago" or "in 20s" within a day, and then the date."""
    seconds = int(abs(now - moment).total_seconds())
    if seconds >= 86_400:
        local = timezone.localtime(moment)
        return f"{local.day} {local:%b %H:%M}" if seconds < _A_NEAR_DATE else f"{local.day} {local:%b %Y}"
    if seconds == 0:
        return "just now" if moment <= now else "now"
    span = next(f"{seconds // length}{unit}" for unit, length in _UNITS if seconds >= length)
    return f"{span} ago" if moment < now else f"in {span}"


def format_minute(moment: datetime) -> str:
    local = timezone.localtime(moment)
    is_near = abs(timezone.now() - moment).total_seconds() < _A_NEAR_DATE
    return f"{local.day} {local:%b %H:%M}" if is_near else f"{local.day} {local:%b %Y %H:%M}"


def public_url(url: object) -> str:
    """Without its password and query, which may be secrets."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", str(url))


def format_exact(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}.{moment.microsecond // 1000:03} {moment:%Z}"
