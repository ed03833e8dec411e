"""When a cron trigger ticks."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from engine.digests import short_digest

_ZONE = re.compile(r"\s*(?:CRON_)?TZ=(\S*)")
_RANGES = ("0-59", "0-23", "1-31", "1-12", "0-6")


def ticks_after(cron: str, moment: datetime) -> Iterator[datetime]:
    """In UTC. Raises ValueError at once for a schedule that cannot be read."""
    zone, fields = ZoneInfo("UTC"), cron.replace("?", "*").split()
    try:
        if prefix := _ZONE.match(cron):
            zone, fields = ZoneInfo(prefix[1]), fields[1:]
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"the cron schedule `{cron}` names an unknown time zone") from None
    if len(fields) != len(_RANGES):
        raise ValueError(f"the cron schedule `{cron}` needs five fields: minute, hour, day, month and weekday")
    minute, hour, day, month, weekday = map(_for_cronsim, fields, _RANGES)
    # cronsim skips and repeats ticks with the clocks if the minute begins with `*`; only an hourly schedule should.
    minute = minute if hour == "*" else minute.replace("*", _RANGES[0])
    try:
        local_ticks = CronSim(f"{minute} {hour} {day} {month} {weekday}", moment.astimezone(zone))
    except CronSimError:
        try:
            for apart in (f"{minute} {hour} * {month} {weekday}", f"0 0 {day} * *"):
                CronSim(apart, moment)
        except CronSimError as error:
            raise ValueError(f"the cron schedule `{cron}` is invalid: {str(error).lower()}") from None
        return iter(())  # each field is sound, so it is a date such as 31 February, which is how people turn one off
    return _rising((tick.astimezone(UTC) for tick in local_ticks), moment)


def _for_cronsim(field: str, whole: str) -> str:
    """To cronsim, `*/2` is as unrestricted as `*` when it comes to days and the clocks, and weekdays go up to 7."""
    terms = ["*" if term == "*/1" else term.replace("*/", f"{whole}/") for term in field.strip(",").split(",")]
    last = whole.partition("-")[2]
    return "*" if "*" in terms else ",".join(re.sub(r"^(\w+)/", rf"\1-{last}/", term) for term in terms)


def with_jitter(ticks: Iterator[datetime], jitter: timedelta, seed: int) -> Iterator[tuple[datetime, datetime]]:
    """Each tick with the time at which to fire it: the same on every engine, and before the next tick."""
    for tick, following in pairwise(ticks):
        share = short_digest(seed, tick.timestamp()) % 1000 / 1000
        yield tick, tick + share * min(jitter, following - tick)


def _rising(ticks: Iterator[datetime], last: datetime) -> Iterator[datetime]:
    """The ticks of a skipped hour all fall on one instant, and those of a repeated hour may be in the past."""
    for tick in ticks:
        if tick > last:
            yield (last := tick)
