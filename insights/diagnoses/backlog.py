"""Why is the backlog growing?

A backlog counts due work, of which one run may have several pieces in turn or at once. So what leaves it is counted in
steps, and what arrives is that plus its growth.
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, F, Q
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from access.models import Environment
from engine.models import Lane
from engine.protocol.registration import read_function
from insights.diagnoses.trend import LEAST_SIZE, Trend, trend_of
from runs.control import backlog_of, control_for
from runs.links import RunLinks
from runs.models import Function, Heartbeat, Measure, Rollup, Source, Status
from runs.rollups.histograms import Percentiles
from runs.rollups.reading import Tally
from runs.why.diagnosis import Diagnosis, Fix, Link
from ui.formats import counted, format_duration, length_of
from ui.periods import DAY, MINUTE, Window, floor_to

_MINUTES_READ = 15
_STALE_AFTER = 2 * MINUTE
_LEAST_WAIT_MINUTES = 2  # work that is through sooner is only passing through a busy function
_SOON_MINUTES = 5
_SLOWER, _LEAST_TIMED, _LEAST_SHARE = 1.5, 3, 0.2


class _Slowdown(NamedTuple):
    step: str
    before_ms: float
    now_ms: float


def diagnose_backlogs(environment: Environment, function_ids: Collection[int] | None = None) -> list[Diagnosis]:
    """The largest first."""
    minute, peaks = _latest_peaks(environment, function_ids)
    trends = {function_id: trend for function_id, sizes in peaks.items() if (trend := trend_of(sizes))}
    # The samples are peaks, so they still show a backlog that has just been cancelled or worked off.
    now = backlog_of(environment) if trends else {}
    trends = {key: trend._replace(size=now[key]) for key, trend in trends.items() if now.get(key, 0) >= LEAST_SIZE}
    if not trends:
        return []
    window = Window(minute - _MINUTES_READ * MINUTE, minute, MINUTE, _MINUTES_READ)
    steps = Tally(environment, Measure.STEPS, window, trends).series("owner")
    # A long step is counted in the minute in which it began, which may be before the window.
    ended = Tally(environment, Measure.ENDED, window, trends, [Status.COMPLETED, Status.FAILED]).series("owner")
    functions = Function.objects.of(environment).defer(None).in_bulk(trends)
    slowdowns, limits = _slowdowns(environment, trends, minute), _full_limits(functions)
    has_engine, found = "engine" in Heartbeat.living_roles(), []
    for key, function in sorted(functions.items(), key=lambda pair: -trends[pair[0]].size):
        trend, limit, slow = trends[key], limits.get(key), slowdowns.get(key)
        done = max(sum(counts.get(key, [])[-trend.minutes :]) for counts in (steps, ended)) / trend.minutes
        cause = _causes(function, limit, slow)
        if not has_engine and function.app.can_sync:
            cause, done = "no engine is running", 0
        if trend.size >= done * _LEAST_WAIT_MINUTES:
            evidence = _evidence(environment, function, bool(limit), slow, minute)
            found.append(_diagnose(function, trend, done, cause, evidence, _fixes(environment, function)))
    return found


def _latest_peaks(environment: Environment, ids: Collection[int] | None) -> tuple[datetime, dict[int, list[int]]]:
    """The latest minute that was sampled, and up to it the peaks of each function that had a backlog then."""
    now = floor_to(timezone.now(), MINUTE)
    samples = Rollup.objects.filter(environment=environment, measure=Measure.BACKLOG, minutes=1)
    lately = samples.filter(start__gte=now - _STALE_AFTER, start__lte=now, name="environment")
    minute = max(lately.values_list("start", flat=True), default=now)
    own = samples.filter(name="function") if ids is None else samples.filter(name="function", owner__in=ids)
    first = minute - _MINUTES_READ * MINUTE
    peaks: dict[int, list[int]] = defaultdict(lambda: [0] * (_MINUTES_READ + 1))
    for owner, start, size in own.filter(start__range=(first, minute)).values_list("owner", "start", "total"):
        peaks[owner][(start - first) // MINUTE] = size
    return minute, peaks


def _slowdowns(environment: Environment, trends: dict[int, Trend], minute: datetime) -> dict[int, _Slowdown]:
    """For each function, the step that has added the most time, by its median now and in the day before the backlog."""
    by_age: dict[int, list[int]] = defaultdict(list)
    for function_id, trend in trends.items():
        by_age[_SOON_MINUTES if trend.age < _SOON_MINUTES else _MINUTES_READ + 1].append(function_id)
    now = Tally(environment, Measure.STEPS, Window(minute - 2 * MINUTE, None, MINUTE, 3), trends).durations("both")
    before: dict[tuple[int, str], tuple[int, Percentiles]] = {}
    for age, ids in by_age.items():
        day = Window(floor_to(minute - DAY, DAY), minute - age * MINUTE, DAY, 1)
        before |= Tally(environment, Measure.STEPS, day, ids).durations("both")
    spent: dict[int, float] = defaultdict(float)
    for (function_id, _), (count, times) in now.items():
        spent[function_id] += count * times.p50
    found = []
    for key in now.keys() & before.keys():
        (function_id, step), (count, times), (count_before, times_before) = key, now[key], before[key]
        added = count * (times.p50 - times_before.p50)
        is_slower = times.p50 >= _SLOWER * times_before.p50 and min(count, count_before) >= _LEAST_TIMED
        if is_slower and added > _LEAST_SHARE * spent[function_id]:
            found.append((added, function_id, _Slowdown(step, times_before.p50, times.p50)))
    return {function_id: slowdown for _, function_id, slowdown in sorted(found)}


def _diagnose(
    function: Function, trend: Trend, done: float, cause: str, evidence: list[Link], fixes: list[Fix]
) -> Diagnosis:
    net = max(trend.change, -done)  # any further fall is of work that was cancelled
    minutes_left = trend.size / -net if net < 0 else None
    if minutes_left is not None and minutes_left < 30 * DAY / MINUTE:
        kind, outlook = "backlog_draining", f"at a net {_rate(-net)} a minute it will drain in {_about(minutes_left)}"
    elif net > 0:
        kind, outlook = "backlog_growing", f"it grows by {_rate(net)} a minute and will not drain"
    else:
        kind, outlook = "backlog_growing", "it is not shrinking and will not drain"
    rates = f"steps arrive at {_rate(done + net)} a minute and finish at {_rate(done)}"
    if not done and not net:
        rates = "no step has finished lately"
    sentence = f"{function.key} has a backlog of about {trend.size:,} because {cause}: {rates}, so {outlook}."
    return Diagnosis(kind, sentence, evidence, fixes, minutes_left is None or minutes_left > _SOON_MINUTES)


def _evidence(
    environment: Environment, function: Function, is_limited: bool, slow: _Slowdown | None, minute: datetime
) -> list[Link]:
    runs = RunLinks.of(environment, Window(minute - 2 * MINUTE, None, MINUTE, 3)).for_function(function)
    evidence = [
        Link("Runs in the backlog", runs.now(backlog="true")),
        Link.to("Charts", "function", environment, function.id, last="1h"),
    ]
    if is_limited:
        evidence.append(Link.to("Limits", "configuration", environment, function.id))
    if slow:
        least = f"{round(_SLOWER * slow.before_ms)}ms"
        evidence.append(Link("Slow steps", runs.in_window(time="step", step=slow.step, min_step_duration=least)))
    return evidence


def _fixes(environment: Environment, function: Function) -> list[Fix]:
    query = urlencode(function.scope | {"status": Status.QUEUED, "backlog": "true"})
    cancel = Fix(
        "Cancel queued runs…", reverse("bulk-draft", args=[environment.name]), {"verb": "cancel", "query": query}
    )
    return [] if control_for(function.app.source).why_not("cancel", function) else [cancel]


def _full_limits(functions: dict[int, Function]) -> dict[int, str]:
    """The engine keeps a lane for just as long as a limit holds work back."""
    lanes = Lane.objects.filter(function__in=functions).values_list("function")
    counts, found = lanes.annotate(Count("id"), at_throttle=Count("id", filter=Q(gate=F("throttle")))), {}
    for function_id, blocked, at_throttle in counts:
        flow = read_function(functions[function_id].config)
        limits = [*flow.concurrency_limits, *(flow.run_concurrency or ())]
        if (throttle := flow.throttle) and 2 * at_throttle > blocked:
            found[function_id] = f"its throttle of {throttle.limit:,} in {length_of(throttle.period)} is saturated"
        elif limits:
            sizes = " or ".join(f"{one.slots:,}{f' for each {one.key}' if one.key else ''}" for one in limits)
            found[function_id] = f"its concurrency limit of {sizes} is saturated"
    return found


def _causes(function: Function, limit: str | None, slow: _Slowdown | None) -> str:
    causes = [limit] if limit else []
    if slow:
        before, now = format_duration(slow.before_ms), format_duration(slow.now_ms)
        causes.append(f"the step {slow.step} has slowed from {before} to {now}")
    if causes:
        return " and ".join(causes)
    if function.app.source != Source.ENGINE:  # whose workers' limits are not known here
        return "more has come than its workers could take up"
    return "more has come than could be started, though no limit is full and no step has slowed"


def _rate(per_minute: float) -> str:
    return f"{per_minute:,.0f}" if per_minute >= 9.95 else f"{round(per_minute, 1):g}"


def _about(minutes: float) -> str:
    unit, length = ("minute", 1) if minutes < 120 else ("hour", 60) if minutes < 48 * 60 else ("day", 24 * 60)
    return f"about {counted(max(1, round(minutes / length)), unit)}"
