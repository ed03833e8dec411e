"""The course of an alert: what keeps it firing, and when it is over. There is no I/O here."""

from datetime import datetime, timedelta

from insights.alerts.models import Alert
from insights.alerts.rules.readings import WHOLE, Level, Reading

# A figure that hovers at its threshold must stay under it for much longer than one that has really dropped.
SETTLE_WHEN_NEAR = timedelta(minutes=30)


def fires(readings: list[Reading]) -> bool:
    return any(reading.level == Level.OVER and reading.is_enough for reading in readings)


def follow(alert: Alert, readings: list[Reading], now: datetime, settle: timedelta) -> bool:
    """Brings the alert up to date, and says whether it is over.

    It takes enough runs to become a cause, but having few or none does not end being one: only doing well does.
    """
    earlier = {cause["subject"]: cause for cause in alert.causes}
    known = [reading for reading in readings if reading.subject in alert.subjects]
    over = [one for one in readings if one.level == Level.OVER and (one.is_enough or one.subject in alert.subjects)]
    over.sort(key=lambda reading: reading.value or 0, reverse=True)
    causes = [{"subject": one.subject, "value": one.value, **one.explain()._asdict()} for one in over]
    causes += [earlier[one.subject] for one in known if one.level == Level.SILENT and one.subject in earlier]
    # The whole scope says nothing that a named function does not say better.
    alert.causes = [cause for cause in causes if cause["subject"] != WHOLE] or causes
    alert.subjects = {cause["subject"]: False for cause in alert.causes} | {
        reading.subject: alert.subjects[reading.subject] for reading in known
    }
    alert.is_waiting = bool(causes) and not over
    alert.calm_since = None if causes else alert.calm_since or now
    is_near = any(reading.level == Level.NEAR for reading in known)
    return alert.calm_since is not None and now - alert.calm_since >= (SETTLE_WHEN_NEAR if is_near else settle)
