"""Which channels hear of an alert, when, and in what words. There is no I/O here."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

import msgspec
from django.conf import settings
from django.urls import reverse

from insights.alerts.models import Alert, Delivery, Rule
from insights.alerts.rules.readings import WHOLE, clip
from insights.alerts.sending.messages import Message
from ui.formats import format_duration

_SPREAD_EVERY = timedelta(minutes=5)
_CAUSES_NAMED = 5


def tell_firing(alert: Alert, rule: Rule, all_channel_ids: Collection[int], now: datetime) -> list[Delivery]:
    """Each channel hears once. After that it hears only of new causes, together, and when a mute has ended."""
    if rule.is_muted_at(now):
        alert.was_muted = True
        return []
    if not alert.causes:
        return []
    channels = [one for one in all_channel_ids if not rule.channel_ids or one in rule.channel_ids]
    told = [one for one in channels if one in alert.told_channel_ids]
    untold = [one for one in channels if one not in told]
    new_causes = [cause for cause in alert.causes if cause[0] != WHOLE and not alert.subjects[cause[0]]]

    deliveries = _about_causes(alert, "Firing", alert.causes, untold, now)
    is_caught_up = True
    if alert.was_muted:
        deliveries += _about_causes(alert, "Still firing", alert.causes, told, now)
    elif new_causes and alert.told_at and now - alert.told_at >= _SPREAD_EVERY:
        deliveries += _about_causes(alert, "Also firing", new_causes, told, now)
    else:
        is_caught_up = not told
    if is_caught_up:
        alert.subjects |= {cause[0]: True for cause in alert.causes}
        alert.told_at = now
    alert.told_channel_ids, alert.was_muted = alert.told_channel_ids + untold, False
    return deliveries


def resolve(alert: Alert, ending: str, all_channel_ids: Collection[int], now: datetime) -> list[Delivery]:
    """Whoever heard that it fired hears this, even if it is muted, so that no incident is left open."""
    alert.resolved_at, alert.ending, alert.causes, alert.subjects = now, ending, [], {}
    lasted = format_duration((now - alert.fired_at) / timedelta(milliseconds=1))
    lines = [ending, f"It fired for {lasted}, starting with: {alert.sentence}"]
    told = [one for one in alert.told_channel_ids if one in all_channel_ids]
    return _deliveries(alert, "Resolved", lines, alert.href, told, now)


def _about_causes(
    alert: Alert, heading: str, causes: Sequence[list[str]], channels: list[int], now: datetime
) -> list[Delivery]:
    lines = [sentence for _, sentence, _ in causes[:_CAUSES_NAMED]]
    if len(causes) > _CAUSES_NAMED:
        lines.append(f"And {len(causes) - _CAUSES_NAMED:,} more.")
    return _deliveries(alert, heading, lines, causes[0][2], channels, now)


def _deliveries(
    alert: Alert, heading: str, lines: Iterable[str], href: str, channels: list[int], now: datetime
) -> list[Delivery]:
    if not channels:
        return []
    environment = alert.environment.name
    message = Message(
        status="resolved" if alert.resolved_at else "firing",
        title=f"{heading} in {environment}: {clip(alert.title, 150)}",
        text="\n".join(lines),
        environment=environment,
        alert_id=alert.id,
        alert_url=settings.BASE_URL + reverse("alert", args=[environment, alert.id]),
        evidence_url=settings.BASE_URL + href,
    )
    content = msgspec.to_builtins(message)
    return [Delivery(channel_id=channel, alert=alert, message=content, created_at=now) for channel in channels]
