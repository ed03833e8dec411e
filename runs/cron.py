"""When a cron trigger ticks, and its schedule in words."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

_ZONE = re.compile(r"^\s*(?:CRON_)?TZ=(\S*)")
_RANGES = ("0-59", "0-23", "1-31", "1-12", "0-6")


def ticks_after(cron: str, moment: datetime) -> Iterator[datetime]:
    """In UTC. Raises ValueError at once for a schedule that cannot be read."""
    schedule = _read(cron, moment)
    return _rising((tick.astimezone(UTC) for tick in schedule or ()), moment)


@lru_cache(maxsize=1024)
def in_words(cron: str) -> str:
    """A schedule that another source can read and this cannot is left as it is."""
    try:
        schedule = _read(cron, datetime.now(UTC))
    except ValueError:
        return cron
    if schedule is None:
        return "Never"
    words = schedule.explain()
    return words if cron.split()[-4:] == ["*"] * 4 else f"{words}, {zone_of(cron)}"


def next_tick(cron: str, moment: datetime) -> datetime | None:
    try:
        return next(ticks_after(cron, moment), None)
    except ValueError:
        return None


def zone_of(cron: str) -> ZoneInfo:
    try:
        return ZoneInfo(prefix[1] if (prefix := _ZONE.match(cron)) else "UTC")
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"the cron schedule `{cron}` names an unknown time zone") from None


def clock_change(cron: str, tick: datetime) -> str | None:
    """How daylight saving moves this tick, as a clause."""
    zone, plain = zone_of(cron), _ZONE.sub("", cron)
    local, is_hourly = tick.astimezone(zone), plain.split()[1] in ("*", "*/1", "?")
    if local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset():
        fires = "it fires both times" if is_hourly else "it fires only the first time"
        return f"the clocks go back, so {local:%H:%M} comes twice and {fires}"
    # Read as UTC, the wall clock has the times that the zone skips.
    before, after = (moment.astimezone(zone).replace(tzinfo=UTC) for moment in (tick - timedelta(seconds=1), tick))
    if after - before > timedelta(seconds=1) and not is_hourly:
        meant = next_tick(plain, before)
        if meant and meant < after:
            return f"the clocks go forward past {meant:%H:%M}, so it is moved to {local:%H:%M}"
    return None


def _read(cron: str, moment: datetime) -> CronSim | None:
    zone, fields = zone_of(cron), _ZONE.sub("", cron).replace("?", "*").split()
    if len(fields) != len(_RANGES):
        raise ValueError(f"the cron schedule `{cron}` needs five fields: minute, hour, day, month and weekday")
    minute, hour, day, month, weekday = map(_for_cronsim, fields, _RANGES)
    # cronsim skips and repeats ticks with the clocks if the minute begins with `*`; only an hourly schedule should.
    minute = minute if hour == "*" else minute.replace("*", _RANGES[0])
    try:
        return CronSim(f"{minute} {hour} {day} {month} {weekday}", moment.astimezone(zone))
    except CronSimError:
        try:
            for apart in (f"{minute} {hour} * {month} {weekday}", f"0 0 {day} * *"):
                CronSim(apart, moment)
        except CronSimError as error:
            raise ValueError(f"the cron schedule `{cron}` is invalid: {str(error).lower()}") from None
        return None  # each field is sound, so it is a date such as 31 February, which is how people turn one off


def _for_cronsim(field: str, whole: str) -> str:
    """To cronsim, `*/2` is as unrestricted as `*` when it comes to days and the clocks, and weekdays go up to 7."""
    terms = ["*" if term == "*/1" else term.replace("*/", f"{whole}/") for term in field.strip(",").split(",")]
    last = whole.partition("-")[2]
    return "*" if "*" in terms else ",".join(re.sub(r"^(\w+)/", rf"\1-{last}/", term) for term in terms)


def _rising(ticks: Iterator[datetime], last: datetime) -> Iterator[datetime]:
    """The ticks of a skipped hour all fall on one instant, and those of a repeated hour may be in the past."""
    for tick in ticks:
        if tick > last:
            yield (last := tick)
