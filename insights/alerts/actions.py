"""Changes to rules and alerts. Each is audited, and what it means for the rule is worked out at once."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from access.audit import Actor
from access.models import Environment
from insights.alerts.forms import RuleForm, new_rule
from insights.alerts.models import Alert, Delivery, Rule
from insights.alerts.rules.evaluation import evaluate
from insights.alerts.rules.telling import resolve
from runs.control import Refused
from runs.rollups.tiers import END_OF_TIME
from ui.lookups import first_or_404

MOST_RULES = 1_000
_TOO_MANY = f"An environment can have {MOST_RULES:,} rules. One that names no function covers each of them."
_SUGGESTIONS = {
    "failure-rate": ("failure_rate", {}),
    "all-failing": ("failure_rate", {"threshold": 1, "min_runs": 3}),
    "backlog": ("backlog", {}),
    "p99": ("p99", {}),
}
_SUBJECT = ("kind", "app", "function", "event")
_SETTINGS = (*_SUBJECT, "threshold", "window", "min_runs", "channel_ids")


def get_rule(environment: Environment, rule_id: int, lock: bool = False) -> Rule:
    rules = environment.alert_rules.select_for_update() if lock else environment.alert_rules.all()
    return first_or_404(
        rules.filter(id=rule_id), f"There is no alert rule with the id {rule_id} in {environment.name}."
    )


def get_alert(environment: Environment, alert_id: str) -> Alert:
    alerts = environment.alerts.select_related("rule")
    return first_or_404(alerts.filter(id=alert_id), f"There is no alert with the id {alert_id} in {environment.name}.")


def suggestions(environment: Environment) -> dict[str, Rule]:
    """Those that no rule of the whole environment stands for, whatever its threshold has been changed to."""

    def purpose(rule: Rule) -> tuple[str, bool]:
        return rule.kind, rule.kind == "failure_rate" and rule.threshold == 1

    covered = {purpose(rule) for rule in environment.alert_rules.filter(app="", function="")}
    offered = {key: new_rule(environment, kind, **settings) for key, (kind, settings) in _SUGGESTIONS.items()}
    return {key: rule for key, rule in offered.items() if purpose(rule) not in covered}


def add_suggested_rules(actor: Actor, only: str = "") -> list[Rule]:
    with transaction.atomic():
        actor.environment.lock()
        rules = [rule for key, rule in suggestions(actor.environment).items() if only in ("", key)]
        if actor.environment.alert_rules.count() + len(rules) > MOST_RULES:
            raise Refused(_TOO_MANY)
        for rule in rules:
            _add(actor, rule)
    return _evaluated(actor, *rules)


def save_rule(actor: Actor, form: RuleForm) -> Rule | None:
    """None with the reasons in the form."""
    if not form.is_valid():
        return None
    environment, is_new = actor.environment, form.rule.id is None
    with transaction.atomic():
        environment.lock()  # so that a double click adds one rule. It comes before any rule's lock
        rule = form.rule if is_new else get_rule(environment, form.rule.id, lock=True)
        before, subject = _describe(rule), [getattr(rule, name) for name in _SUBJECT]
        vars(rule).update(form.settings(), changed_at=timezone.now(), evaluated_at=None)
        if environment.alert_rules.filter(**{name: getattr(rule, name) for name in _SETTINGS}).exclude(id=rule.id or 0):
            form.add_error(None, "There is already a rule with these settings.")
        elif is_new and environment.alert_rules.count() >= MOST_RULES:
            form.add_error(None, _TOO_MANY)
        if form.errors:
            return None
        if is_new:
            _add(actor, rule)
        else:
            if subject != [getattr(rule, name) for name in _SUBJECT]:
                _end_alert(get_rule(environment, rule.id), "Its rule now watches something else.")
            rule.save()
            actor.record("change alert rule", f"Change the alert rule {before} to {_describe(rule)}")
    return _evaluated(actor, rule)[0]


@transaction.atomic
def delete_rule(actor: Actor, rule_id: int) -> None:
    rule = get_rule(actor.environment, rule_id, lock=True)
    _end_alert(rule, "Its rule was deleted.")
    actor.record("delete alert rule", f"Delete the alert rule {_describe(rule)}")
    rule.delete()


@transaction.atomic
def mute(actor: Actor, rule_id: int, until: datetime | None) -> Rule:
    """Without `until`, it unmutes."""
    rule = get_rule(actor.environment, rule_id, lock=True)
    if until:
        end = "unmuted" if until == END_OF_TIME else f"{until:%Y-%m-%d %H:%M} UTC"
        actor.record("mute", f"Mute the alert rule {_describe(rule)} until {end}")
    elif rule.is_muted:
        actor.record("unmute", f"Unmute the alert rule {_describe(rule)}")
    rule.muted_until = until
    rule.save(update_fields=["muted_until"])
    return rule


def close_alert(actor: Actor, alert_id: str) -> Alert:
    """For one that waits for a success which will never come, or whose rule can no longer be evaluated."""
    with transaction.atomic():
        rule_id = get_alert(actor.environment, alert_id).rule_id
        rule = get_rule(actor.environment, rule_id, lock=True) if rule_id else None
        alert = get_alert(actor.environment, alert_id)
        if rule is None or alert.resolved_at:
            return alert
        if not alert.can_close:
            raise Refused("It is still over its limit, and would fire again at once. Mute its rule instead.")
        _end_alert(rule, f"Closed by {actor.name}.")
        actor.record("close alert", f"Close the alert {alert.title}", [("alert", alert.id)])
    _evaluated(actor, rule)
    return get_alert(actor.environment, alert_id)


def _add(actor: Actor, rule: Rule) -> None:
    rule.save()
    actor.record("add alert rule", f"Add the alert rule {_describe(rule)}")


def _end_alert(rule: Rule, ending: str) -> None:
    channel_ids = list(rule.environment.channels.values_list("id", flat=True))
    for alert in rule.alerts.filter(resolved_at=None):
        Delivery.objects.bulk_create(resolve(alert, rule, ending, channel_ids, timezone.now()))
        alert.save()


def _evaluated(actor: Actor, *rules: Rule) -> list[Rule]:
    evaluate(actor.environment, rules)
    return [get_rule(actor.environment, rule.id) for rule in rules]


def _describe(rule: Rule) -> str:
    return f'"{rule.title}" ({rule.terms})' if rule.terms else f'"{rule.title}"'
