"""The measures that compare a figure with a threshold: failure rate, p99 and backlog."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.urls import reverse

from insights.alerts.models import Rule
from insights.alerts.rules.facts import Facts, Subject
from insights.alerts.rules.kinds import format_window
from insights.alerts.rules.readings import (
    WHOLE,
    Assessment,
    CannotEvaluate,
    Finding,
    Level,
    Reading,
    by_worst,
    level_of,
)
from insights.alerts.rules.streaks import with_streaks
from runs.control import backlog_of
from runs.figures import failure_rate
from runs.links import at_least
from runs.models import Measure, Source, Status
from runs.rollups.histograms import Percentiles, count_from, percentiles
from runs.rollups.reading import By, Tally
from ui.formats import counted, format_duration, format_percent, length_of
from ui.periods import Window, range_query

_UNROUTED = "unrouted"


def measure_failure_rate(facts: Facts, rule: Rule) -> Assessment:
    window, threshold = facts.window(rule), rule.threshold or 0

    def explain(subject: Subject, failed: int, ended: int) -> Finding:
        share = f"{format_percent(failed / ended)} of runs failed" if ended else "no run ended"
        counts = f" ({failed:,} of {ended:,})" if ended else ""
        href = facts.links(subject, window).in_window(status=Status.FAILED)
        return subject.finding(f"{share} in {format_window(window.width)}{counts}.", href)

    readings = []
    for subject, failed, completed in _outcomes(facts, rule, window):
        rate, ended = failure_rate(failed, completed), failed + completed
        level = Level.SILENT if rate is None else Level.OVER if rate == 1 else level_of(rate, threshold)
        words = partial(explain, subject, failed, ended)
        readings.append(Reading(subject.key, level, rate, words, ended >= (rule.min_runs or 1)))
    return by_worst(with_streaks(facts, rule, readings, lambda run: run.status == "failed", "failed", status="failed"))


def measure_p99(facts: Facts, rule: Rule) -> Assessment:
    window, threshold = facts.window(rule), rule.threshold or 0
    by_function = facts.once(("p99", window.since), lambda: _timed(facts.tally(Measure.ENDED, window), "owner"))

    def durations_of(subject: Subject) -> tuple[int, Percentiles] | None:
        if subject.key != WHOLE:
            return by_function.get(subject.functions[0].id)
        tally = facts.tally(Measure.ENDED, window, [function.id for function in subject.functions])
        return facts.once(("p99", window.since, rule.app, rule.function), lambda: _timed(tally, "nothing").get(None))

    def explain(subject: Subject, count: int, p99: float | None) -> Finding:
        figure = "no timed run ended" if p99 is None else f"p99 is {format_duration(p99)} over {counted(count, 'run')}"
        href = facts.links(subject, window).in_window(min_active=at_least(p99 or 0))
        return subject.finding(f"{figure} in {format_window(window.width)}.", href)

    readings = []
    for subject, _, completed in _outcomes(facts, rule, window):
        count, p99 = (found[0], found[1].p99) if (found := durations_of(subject)) else (0, None)
        level = Level.SILENT if p99 is None else level_of(p99, threshold)
        if level < Level.OVER and not completed:
            level = Level.SILENT  # failing quickly is not being quick again
        words = partial(explain, subject, count, p99)
        readings.append(Reading(subject.key, level, p99, words, count >= (rule.min_runs or 1)))
    verb, slow = f"took over {format_duration(threshold)}", {"min_active": f"{threshold:.0f}ms"}
    return by_worst(with_streaks(facts, rule, readings, lambda run: (run.active_ms or 0) > threshold, verb, **slow))


def measure_backlog(facts: Facts, rule: Rule) -> Assessment:
    backlog = facts.once("backlog", lambda: backlog_of(facts.environment))

    def explain(subject: Subject, size: int) -> Finding:
        return subject.finding(f"the backlog is {size:,}.", facts.links(subject).now(backlog="true"))

    readings = []
    for subject in facts.subjects(rule):
        size = sum(backlog.get(function.id, 0) for function in subject.functions)
        level = level_of(size, rule.threshold or 0)
        readings.append(Reading(subject.key, level, size, partial(explain, subject, size)))
    summary = readings[-1]  # the whole scope's
    if facts.unrouted and any(function.app.source == Source.ENGINE for function in facts.functions(rule)):
        # Such events are in no function's backlog yet, which therefore looks better than it is.
        count, since = facts.unrouted
        waited = length_of(facts.now - since)
        sentence = f"The engine is down or behind: {counted(count, 'event')} waited up to {waited} to start runs."
        if not rule.scope and count > (rule.threshold or 0):
            href = reverse("events", args=[facts.environment.name], query=range_query(since, None))
            readings.append(summary := Reading(_UNROUTED, Level.OVER, count, lambda: Finding(sentence, href)))
        elif summary.level < Level.OVER:
            raise CannotEvaluate(sentence)
    return Assessment(readings, summary)


def _timed(tally: Tally, by: By) -> dict[Any, tuple[int, Percentiles]]:
    """A run that was cancelled before it started has no duration, so it does not count towards the minimum."""
    histograms = ((key, histogram) for key, (_, histogram) in tally.histograms(by).items())
    return {key: (count_from(one, 0), found) for key, one in histograms if (found := percentiles(one))}


def _outcomes(facts: Facts, rule: Rule, window: Window) -> Iterator[tuple[Subject, int, int]]:
    """How many runs of each subject failed and completed. A removed function is left out once it has none."""
    ended = facts.ended(window)
    for subject in facts.subjects(rule):
        failed = completed = 0
        for function in subject.functions:
            failed += ended.get((function.id, Status.FAILED), 0)
            completed += ended.get((function.id, Status.COMPLETED), 0)
        if failed or completed or subject.key == WHOLE or not subject.functions[0].archived_at:
            yield subject, failed, completed
