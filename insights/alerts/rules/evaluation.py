"""Evaluates an environment's rules. They are measured with no lock held, and saved under their own locks."""

import logging
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TypeVar

from django.db import DatabaseError, models, transaction
from django.utils import timezone

from access.models import Environment
from db.errors import cause_of
from insights.alerts.models import Alert, Delivery, Rule
from insights.alerts.rules import figures, happenings
from insights.alerts.rules.course import fires, follow
from insights.alerts.rules.facts import Facts
from insights.alerts.rules.kinds import KINDS
from insights.alerts.rules.readings import Assessment, CannotEvaluate, Level
from insights.alerts.rules.telling import resolve, tell_firing

_MEASURES = {
    "failure_rate": figures.measure_failure_rate,
    "backlog": figures.measure_backlog,
    "p99": figures.measure_p99,
    "new_error": happenings.measure_new_errors,
    "missed_cron": happenings.measure_missed_ticks,
    "failed_sync": happenings.measure_failed_syncs,
    "quiet_event": happenings.measure_quiet_events,
}
_RESULT = ["evaluated_at", "verdict", "value", "sentence", "href"]
_COURSE = [field.name for field in Alert._meta.fields if not field.primary_key]

_Row = TypeVar("_Row", bound=models.Model)

log = logging.getLogger(__name__)


def evaluate(environment: Environment, rules: Iterable[Rule], now: datetime | None = None) -> bool:
    """False if a fault of Stepwell's or its database's, and not of the rule's, kept any from being measured."""
    now = now or timezone.now()
    facts = Facts(environment, now)
    results = {(rule.id, rule.changed_at): _measure(facts, rule) for rule in rules}
    if results:
        _save(environment, results, now)
    return all(isinstance(result, Assessment | CannotEvaluate) for result in results.values())


def _measure(facts: Facts, rule: Rule) -> Assessment | Exception:
    try:
        return _MEASURES[rule.kind](facts, rule)
    except CannotEvaluate as error:
        return error
    except DatabaseError as error:
        log.warning("Cannot evaluate the alert rule %d: %s", rule.id, cause_of(error))
        return RuntimeError(f"The database did not answer: {cause_of(error)}")
    except Exception:  # the other rules must still be evaluated, and this one must not look well
        log.exception("Cannot evaluate the alert rule %d", rule.id)
        return RuntimeError("Stepwell failed to evaluate it. The log has the cause.")


@transaction.atomic
def _save(environment: Environment, results: dict[tuple[int, datetime], Assessment | Exception], now: datetime) -> None:
    locked = Rule.objects.filter(id__in=[rule_id for rule_id, _ in results]).select_for_update(no_key=True)
    # Meanwhile a rule may have been changed, or evaluated from newer facts by another worker.
    rules = [rule for rule in locked if (rule.id, rule.changed_at) in results and (rule.evaluated_at or now) <= now]
    firing = {alert.rule_id: alert for alert in environment.alerts.filter(resolved_at=None)}
    channel_ids = list(environment.channels.values_list("id", flat=True))
    alerts, deliveries = [], []
    for rule in rules:
        result, alert = results[rule.id, rule.changed_at], firing.get(rule.id)
        rule.evaluated_at = now
        if isinstance(result, Exception):
            rule.verdict, rule.value, rule.sentence, rule.href = Rule.State.ERROR, None, str(result), ""
        else:
            if alert is None and fires(result.readings):
                alert = Alert(environment=environment, rule=rule, fired_at=now)
            deliveries += _apply(rule, alert, result, channel_ids, now)
        if alert:
            alerts.append(alert)
            deliveries += tell_firing(alert, rule, channel_ids, now)
    _write(Rule, rules, _RESULT)
    _write(Alert, alerts, _COURSE)
    Delivery.objects.bulk_create(deliveries)


def _apply(
    rule: Rule, alert: Alert | None, result: Assessment, channel_ids: list[int], now: datetime
) -> list[Delivery]:
    summary = result.summary
    rule.value, (rule.sentence, rule.href, *_) = summary.value, summary.explain()
    rule.verdict = Rule.State.OK if summary.is_enough and summary.level > Level.SILENT else Rule.State.NO_DATA
    if alert is None:
        return []
    if follow(alert, result.readings, now, KINDS[rule.kind].settle):
        return resolve(alert, rule, f"Now: {rule.sentence}", channel_ids, now)
    rule.verdict, alert.title = Rule.State.FIRING, rule.title
    if not alert.sentence:
        alert.sentence, alert.href = alert.causes[0]["sentence"], alert.causes[0]["href"]
    return []


def _write(model: type[_Row], rows: Sequence[_Row], fields: list[str]) -> None:
    """As an upsert, which for hundreds of rows is far cheaper than `bulk_update`."""
    model._default_manager.bulk_create(rows, update_conflicts=True, update_fields=fields, unique_fields=["id"])
