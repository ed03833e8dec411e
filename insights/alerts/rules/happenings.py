"""The measures of things that happen, or fail to: new errors, missed ticks, failed syncs and quiet events."""

from datetime import datetime, timedelta
from functools import partial

from django.urls import reverse

from insights.alerts.models import Rule
from insights.alerts.rules.facts import Facts
from insights.alerts.rules.kinds import format_window
from insights.alerts.rules.readings import (
    Assessment,
    CannotEvaluate,
    Finding,
    Level,
    Reading,
    by_count,
    by_worst,
    clip,
)
from insights.alerts.sql import sql
from insights.diagnoses.cron import MissedCron, missed_crons
from runs.errors.groups import Cause, describe
from runs.models import Function, Measure, Source, Sync
from runs.rollups.reading import Tally, window_for
from ui.filters import TimeRange
from ui.formats import format_duration, public_url
from ui.periods import DAY, range_query


def measure_new_errors(facts: Facts, rule: Rule) -> Assessment:
    window = facts.window(rule)
    functions = {function.id: function for subject in facts.subjects(rule) for function in subject.functions}

    def find_new() -> list[Cause]:
        causes = describe(facts.environment, facts.tally(Measure.ERRORS, window).totals("name"))
        new = (cause for cause in causes if window.since <= cause.first_seen_at < facts.until)
        return sorted(new, key=lambda cause: cause.first_seen_at, reverse=True)

    def explain(cause: Cause) -> Finding:
        subject = facts.subject(functions[cause.function_id])
        error = clip(f"{cause.error_type or 'Error'}: {cause.pattern}", 200)
        step = f" at the step {clip(cause.step)}" if cause.step else ""
        href = facts.links(subject, window).in_window(error_group=cause.id, status="failed")
        return subject.finding(f"failed in a new way{step}. {error}", href)

    causes = (cause for cause in facts.once(("errors", window.since), find_new) if cause.function_id in functions)
    readings = [Reading(cause.id, Level.OVER, 1, partial(explain, cause)) for cause in causes]
    return by_count(readings, Finding(f"No error group is new in {format_window(window.width)}.", ""))


def measure_missed_ticks(facts: Facts, rule: Rule) -> Assessment:
    window = facts.window(rule)
    functions = [one for one in _live(facts, rule) if one.has_schedule and one.app.source == Source.ENGINE]
    if not functions:
        raise CannotEvaluate("No function here has a cron trigger that Stepwell's engine fires.")

    covered = {function.id for function in functions}
    found = facts.once(("ticks", window.since), lambda: missed_crons(facts.environment, window.since))
    readings = [
        Reading(f"{one.function.id} {one.diagnosis.kind}", Level.OVER, one.ticks, partial(_of_missed, one))
        for one in found
        if one.function.id in covered
    ]
    return by_count(readings, Finding(f"No tick was missed in {format_window(window.width)}.", ""))


def measure_failed_syncs(facts: Facts, rule: Rule) -> Assessment:
    apps = {function.app_id for function in facts.functions(rule)}

    def explain(sync: Sync) -> Finding:
        page = ("app", [sync.app_id]) if sync.app and sync.app.source == Source.ENGINE else ("apps", [])
        name = clip(sync.app.name if sync.app else public_url(sync.url) or "An app")
        href = reverse(page[0], args=[facts.environment.name, *page[1]])
        return Finding(f"{name} cannot be synced. {clip(sync.error, 300)}", href, sync.app.name if sync.app else "")

    readings = [
        Reading(str(sync.app_id or public_url(sync.url)), Level.OVER, 1, partial(explain, sync))
        for sync in facts.failed_syncs
        if not rule.scope or sync.app_id in apps
    ]
    return by_count(readings, Finding("No sync is failing.", ""))


def measure_quiet_events(facts: Facts, rule: Rule) -> Assessment:
    assert rule.window
    since, environment = facts.now - rule.window, facts.environment
    names = [rule.event] if rule.event else _trigger_events(_live(facts, rule))
    if not names:
        raise CannotEvaluate("No function here is triggered by an event of one name.")
    last: dict[str, datetime | None] = facts.once("last events", dict)
    if unread := [name for name in names if name not in last]:
        last.update(sql.run("find_last_events", environment=environment.id, names=unread))

    def count_events() -> dict[str, int]:
        return Tally(environment, Measure.EVENTS, window_for(environment, TimeRange(since, None))).totals("name")

    def explain(name: str, quiet_ms: float | None) -> Finding:
        last_at = last[name]
        span = range_query(last_at - DAY, facts.now) if last_at else {"last": "all"}
        href = reverse("events", args=[environment.name], query={"name": name, **span})
        if quiet_ms is None:
            return Finding(f"No {clip(name)} event is on record.", href)
        return Finding(f"The last {clip(name)} event came {format_duration(quiet_ms)} ago.", href)

    readings = []
    for name in names:
        last_at = last[name]
        quiet_ms = max((facts.now - last_at) / timedelta(milliseconds=1), 0) if last_at else None
        if last_at:
            level = Level.OVER if last_at < since else Level.CLEAR
        elif name in facts.once(("events", since), count_events):
            level = Level.CLEAR  # it came in time, and retention has deleted it since
        else:
            level = Level.OVER if rule.changed_at < since else Level.SILENT
        readings.append(Reading(name, level, quiet_ms, partial(explain, name, quiet_ms)))
    return by_worst(readings)


def _of_missed(missed: MissedCron) -> Finding:
    function, diagnosis = missed.function, missed.diagnosis
    return Finding(clip(diagnosis.sentence, 300), diagnosis.evidence[0].href, function.app.name, function.key)


def _live(facts: Facts, rule: Rule) -> list[Function]:
    return [function for function in facts.functions(rule) if not function.archived_at]


def _trigger_events(functions: list[Function]) -> list[str]:
    """Without wildcards, and the engine's own events, which come only when something ends or fails."""
    names = {trigger.get("event") for function in functions for trigger in function.triggers}
    return sorted(name for name in names if name and not name.endswith("*") and not name.startswith("inngest/"))
