"""Which channels hear of an alert, when, and in what words. There is no I/O here."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.urls import reverse

from db.fields import new_id
from insights.alerts.models import Alert, Delivery, Rule
from insights.alerts.rules.kinds import format_window
from insights.alerts.rules.readings import WHOLE, clip
from insights.alerts.sending.messages import CauseFacts, Message, RuleFacts
from ui.formats import length_of

_SPREAD_EVERY = timedelta(minutes=5)
_CAUSES_NAMED, _CAUSES_SENT = 5, 100  # in the text, and to programs
_Causes = Sequence[dict[str, Any]]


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
    new_causes = [cause for cause in alert.causes if cause["subject"] != WHOLE and not alert.subjects[cause["subject"]]]

    deliveries = _about_causes(alert, rule, "Firing", alert.causes, untold, now)
    is_caught_up = True
    if alert.was_muted:
        deliveries += _about_causes(alert, rule, "Still firing", alert.causes, told, now)
    elif new_causes and alert.told_at and now - alert.told_at >= _SPREAD_EVERY:
        deliveries += _about_causes(alert, rule, "Also firing", new_causes, told, now)
    else:
        is_caught_up = not told
    if is_caught_up:
        alert.subjects |= {cause["subject"]: True for cause in alert.causes}
        alert.told_at = now
    alert.told_channel_ids, alert.was_muted = alert.told_channel_ids + untold, False
    return deliveries


def resolve(alert: Alert, rule: Rule, ending: str, all_channel_ids: Collection[int], now: datetime) -> list[Delivery]:
    """Whoever heard that it fired hears this, even if it is muted, so that no incident is left open."""
    alert.resolved_at, alert.ending, alert.causes, alert.subjects = now, ending, [], {}
    lasted = length_of(now - alert.fired_at)
    lines = [ending, f"It fired for {lasted}, starting with: {alert.sentence}"]
    told = [one for one in alert.told_channel_ids if one in all_channel_ids]
    return _deliveries(alert, rule, "Resolved", lines, [], told, now)


def _about_causes(
    alert: Alert, rule: Rule, heading: str, causes: _Causes, channels: list[int], now: datetime
) -> list[Delivery]:
    lines = [cause["sentence"] for cause in causes[:_CAUSES_NAMED]]
    if len(causes) > _CAUSES_NAMED:
        lines.append(f"And {len(causes) - _CAUSES_NAMED:,} more.")
    return _deliveries(alert, rule, heading, lines, causes, channels, now)


def _deliveries(
    alert: Alert, rule: Rule, heading: str, lines: Iterable[str], causes: _Causes, channels: list[int], now: datetime
) -> list[Delivery]:
    if not channels:
        return []
    environment, window = alert.environment.name, format_window(rule.window) if rule.window else None
    message = Message(
        status="resolved" if alert.resolved_at else "firing",
        title=f"{heading} in {environment}: {clip(alert.title, 150)}",
        text="\n".join(lines),
        environment=environment,
        alert_id=alert.id,
        alert_url=settings.BASE_URL + reverse("alert", args=[environment, alert.id]),
        evidence_url=settings.BASE_URL + (causes[0]["href"] if causes else alert.href),
        message_id=new_id(),
        fired_at=alert.fired_at,
        resolved_at=alert.resolved_at,
        rule=RuleFacts(rule.id, rule.kind, rule.app, rule.function, rule.event, rule.threshold, window),
        causes=[
            CauseFacts(one["app"], one["function"], one["value"], one["sentence"], settings.BASE_URL + one["href"])
            for one in causes[:_CAUSES_SENT]
        ],
    )
    content = msgspec.to_builtins(message)
    return [Delivery(channel_id=channel, alert=alert, message=content, created_at=now) for channel in channels]
