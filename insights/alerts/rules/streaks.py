"""A rare or slow function never has enough runs in a window. Its latest runs can still show that it is unwell."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from insights.alerts.models import Rule
from insights.alerts.rules.facts import Facts, Subject
from insights.alerts.rules.readings import WHOLE, Level, Reading
from insights.alerts.sql import sql

_MOST_SEARCHED = 1_000  # of a function's runs, open and cancelled ones included


class Ended(NamedTuple):
    at: datetime
    status: str
    active_ms: float | None


def with_streaks(
    facts: Facts, rule: Rule, readings: list[Reading], is_bad: Callable[[Ended], bool], verb: str, **filters: str
) -> list[Reading]:
    """A function that is over the limit on too few runs has enough if the rule's minimum in a row were bad."""
    wanted, window = rule.min_runs or 1, facts.window(rule)
    short = {one.subject for one in readings if one.level == Level.OVER and not one.is_enough} - {WHOLE}
    if not short or wanted > _MOST_SEARCHED:
        return readings
    subjects = {subject.key: subject for subject in facts.subjects(rule) if subject.key in short}
    latest = _latest_runs(facts, list(subjects.values()), wanted)

    def judge(reading: Reading) -> Reading:
        runs = latest.get(reading.subject, [])
        if len(runs) < wanted or not all(map(is_bad, runs)):
            return reading
        subject = subjects[reading.subject]
        href = facts.links(subject, replace(window, since=runs[-1].at)).in_window(**filters)
        finding = subject.finding(f"each of its last {wanted:,} runs {verb}.", href)
        return reading._replace(is_enough=True, explain=lambda: finding)

    return [judge(reading) for reading in readings]


def _latest_runs(facts: Facts, subjects: list[Subject], wanted: int) -> dict[str, list[Ended]]:
    keys = {subject.functions[0].id: subject.key for subject in subjects}
    rows = sql.run("find_latest_runs", functions=list(keys), until=facts.until, wanted=wanted, searched=_MOST_SEARCHED)
    latest = defaultdict(list)
    for owner, *run in rows:
        latest[keys[owner]].append(Ended(*run))
    return latest
