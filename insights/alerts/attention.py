"""What the overview says about alerts."""

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from access.models import Environment
from insights.alerts.models import STALE_AFTER, Alert, Rule
from runs.why.diagnosis import Diagnosis, Link
from ui.formats import counted

_MOST_LISTED = 10


def firing_alerts(environment: Environment) -> QuerySet[Alert]:
    return environment.alerts.filter(resolved_at=None).select_related("rule").order_by("-fired_at", "id")


def alert_diagnoses(environment: Environment) -> list[Diagnosis]:
    """Alerts that fire and are not muted, and whatever would keep one from being raised or heard."""
    page = [Link("Alerts", reverse("alerts", args=[environment.name]))]
    alerts = [alert for alert in firing_alerts(environment) if alert.rule and not alert.rule.is_muted]
    found = [_of_alert(environment, alert) for alert in alerts[:_MOST_LISTED]]
    if more := alerts[_MOST_LISTED:]:
        found.append(Diagnosis("alert", f"{counted(len(more), 'more alert')} fired before these.", page))
    rules = list(environment.alert_rules.all())
    if stale := stale_sentence(rules):
        found.append(Diagnosis("alert_rules_stale", stale, page))
    if broken := [rule for rule in rules if rule.state == Rule.State.ERROR and not rule.is_muted]:
        sentence = f"{counted(len(broken), 'alert rule')} cannot be evaluated. {broken[0].title}: {broken[0].sentence}"
        found.append(Diagnosis("alert_rules_broken", sentence, page))
    return found + channel_diagnoses(environment)


def channel_diagnoses(environment: Environment) -> list[Diagnosis]:
    page = [Link("Channels", reverse("channels", args=[environment.name]))]
    return [
        Diagnosis("alert_channel_failing", f'The alert channel "{channel.name}" is failing. {channel.error}', page)
        for channel in environment.channels.exclude(error="")
    ]


def stale_sentence(rules: list[Rule]) -> str:
    # One that was changed this instant is about to be evaluated.
    stale = [rule for rule in rules if timezone.now() - (rule.evaluated_at or rule.changed_at) > STALE_AFTER]
    if not stale:
        return ""
    return f"No worker has evaluated {counted(len(stale), 'alert rule')} lately, so nothing fires or resolves."


def _of_alert(environment: Environment, alert: Alert) -> Diagnosis:
    settling = {"sentence": "It is back within its limit, and settling.", "href": alert.href}
    worst = alert.causes[0] if alert.causes else settling
    more = f" And {len(alert.causes) - 1:,} more." if len(alert.causes) > 1 else ""
    links = [Link("Evidence", worst["href"]), Link("Alert", reverse("alert", args=[environment.name, alert.id]))]
    return Diagnosis("alert", f"Firing: {alert.title}. {worst['sentence']}{more}", links)
