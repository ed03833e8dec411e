"""Why did my cron not run?"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Max, Min
from django.utils import timezone

from access.models import Environment
from engine.models import Schedule
from engine.routing.backfills import MOST_AT_ONCE, missed_between
from insights.diagnoses.pointers import sync_fix, syncs_link, was_removed_by_hand
from runs.actions.many import why_not_invoke
from runs.cron import clock_change, in_words, zone_of
from runs.models import Function, Heartbeat, Outcome, Status, Tick
from runs.why.answers import resume_fix
from runs.why.diagnosis import Diagnosis, Fix, Link
from ui.formats import counted, format_minute, length_of
from ui.periods import DAY

OVERDUE_AFTER = timedelta(minutes=1)
_NEWS_FOR = DAY


class MissedCron(NamedTuple):
    function: Function
    ticks: int
    diagnosis: Diagnosis


def missed_crons(environment: Environment, since: datetime) -> list[MissedCron]:
    """Ticks that were found missed since then and are not backfilled, and those that are overdue now."""
    functions = _with_schedules(environment)
    return [*_missed(environment, functions, since), *_overdue(environment, functions)]


def diagnose_crons(environment: Environment) -> list[Diagnosis]:
    """Those that need attention."""
    functions, since = _with_schedules(environment), timezone.now() - _NEWS_FOR
    overdue = [one.diagnosis for one in _overdue(environment, functions)]
    if len(overdue) > 1:
        sentence = f"The schedules of {len(overdue):,} functions are overdue, {_why_overdue()}."
        overdue = [Diagnosis("cron_overdue", sentence, overdue[0].evidence)]
    removals = _removals(environment, Function.objects.filter(app__environment=environment), since)
    return [
        *overdue,
        *(one.diagnosis for one in _missed(environment, functions, since)),
        *_paused(environment, functions),
        *(one for one in removals if one.needs_attention),
    ]


def diagnose_cron(environment: Environment, function: Function) -> list[Diagnosis]:
    since = timezone.now() - _NEWS_FOR
    missed = _missed(environment, [function], since) or _missed(environment, [function], None)
    return [
        *(one.diagnosis for one in (*_overdue(environment, [function]), *missed)),
        *_paused(environment, [function]),
        *_removals(environment, [function], since if function.has_schedule and not function.archived_at else None),
        *_latest_and_next(environment, function),
    ]


def in_its_zone(cron: str, moment: datetime) -> str:
    with timezone.override(zone_of(cron)):
        return f"{format_minute(moment)} {timezone.localtime(moment):%Z}"


def _with_schedules(environment: Environment) -> list[Function]:
    ids = Schedule.objects.filter(environment=environment).values("function")
    return list(Function.objects.of(environment).filter(id__in=ids).order_by("name"))


def timeline_link(environment: Environment, function: Function, until: datetime | None = None) -> Link:
    return Link.to("Ticks", "ticks", environment, function.id, **{"until": until.isoformat()} if until else {})


def _missed(environment: Environment, functions: Sequence[Function], since: datetime | None) -> list[MissedCron]:
    ticks = Tick.objects.filter(function__in=functions, state=Tick.State.MISSED)
    ticks = ticks.filter(noted_at__gte=since) if since else ticks
    spans = ticks.values_list("function").annotate(Count("id"), Min("due_at"), Max("due_at"), Min("cron"))
    by_function, found = {function_id: span for function_id, *span in spans}, []
    for function in (function for function in functions if function.id in by_function):
        count, first, last, cron = by_function[function.id]
        which = f"its tick of {in_its_zone(cron, first)}"
        if count > 1:
            which = f"{count:,} ticks, from {in_its_zone(cron, first)} to {in_its_zone(cron, last)},"
        sentence = f"{function.key} missed {which} while Stepwell was down."
        fixes = [] if why_not_invoke(function) else [_backfill(environment, function, count, first, last)]
        diagnosis = Diagnosis(
            "cron_missed", sentence, [timeline_link(environment, function, last)], fixes, since is not None
        )
        found.append(MissedCron(function, count, diagnosis))
    return found


def _backfill(environment: Environment, function: Function, count: int, first: datetime, last: datetime) -> Fix:
    """It names its ticks, so that a second click does not go on to others."""
    label = f"Backfill {counted(count, 'tick')}"
    if count > MOST_AT_ONCE:
        oldest = missed_between(function, first, last).order_by("due_at").values_list("due_at", flat=True)
        label, last = f"Backfill the oldest {MOST_AT_ONCE:,}", max(oldest[:MOST_AT_ONCE], default=last)
    return Fix.on(label, "backfill", environment, function, since=first.isoformat(), until=last.isoformat())


def _overdue(environment: Environment, functions: Sequence[Function]) -> list[MissedCron]:
    late = Schedule.objects.filter(environment=environment, fire_at__lt=timezone.now() - OVERDUE_AFTER)
    oldest = {schedule.function_id: schedule for schedule in late.order_by("-tick_at")}
    found, why = [], _why_overdue() if oldest else ""
    for function in functions:
        if schedule := oldest.get(function.id):
            sentence = f"{function.key} has not had its tick of {in_its_zone(schedule.cron, schedule.tick_at)}, {why}."
            found.append(
                MissedCron(function, 1, Diagnosis("cron_overdue", sentence, [timeline_link(environment, function)]))
            )
    return found


def _why_overdue() -> str:
    return "because the engine is behind" if "engine" in Heartbeat.living_roles() else "because no engine is running"


def _paused(environment: Environment, functions: Sequence[Function]) -> Iterator[Diagnosis]:
    for function in functions:
        if not function.paused_at:
            continue
        # From the last that was due before the pause, which may have fired late.
        before = function.ticks.filter(due_at__lt=function.paused_at).aggregate(at=Max("due_at"))["at"]
        held = function.ticks.filter(due_at__gte=before or function.paused_at, fired_at__gte=function.paused_at)
        held = held.filter(state=Tick.State.PAUSED, event__runs__status=Status.QUEUED)  # some may have been cancelled
        if count := held.values("due_at").distinct().count():
            runs = "run of one tick waits" if count == 1 else f"runs of {count:,} ticks wait"
            resume = resume_fix(environment, function)
            sentence = f"{function.key} is paused, so the {runs} as queued."
            yield Diagnosis("cron_paused", sentence, [timeline_link(environment, function)], [resume])


def _removals(environment: Environment, functions: Iterable[Function], since: datetime | None) -> Iterator[Diagnosis]:
    """The latest of each function. `since` is of the first tick that did not come."""
    now = timezone.now()
    marks = Tick.objects.filter(function__in=functions, state=Tick.State.REMOVED)
    marks = marks.filter(due_at__gte=since) if since else marks
    latest = (
        marks.select_related("function__app__environment").defer("function__config").order_by("function", "-noted_at")
    )
    for tick in latest.distinct("function"):
        function, app, removed_at = tick.function, tick.function.app, tick.noted_at or now
        crons = [] if function.archived_at else [one["cron"] for one in function.triggers if "cron" in one]
        due = in_its_zone(tick.cron, tick.due_at)
        was_asked_for = was_removed_by_hand(app, removed_at)
        remover = f"the removal of {app.name}" if was_asked_for else f"a sync of {app.name}"
        lost = "it" if function.archived_at else f"its schedule ({in_words(tick.cron)})"
        sentence = (
            f"{function.key} {'did' if tick.due_at <= now else 'will'} not run at {due}, because {remover} "
            f"took {lost} away on {in_its_zone(tick.cron, removed_at)}."
        )
        is_unmended = not crons and not was_asked_for
        is_news = now - _NEWS_FOR <= tick.due_at <= now
        evidence = [timeline_link(environment, function), syncs_link(app)]
        fixes = [sync_fix(app)] if is_unmended else []
        yield Diagnosis("cron_removed", sentence, evidence, fixes, is_unmended and is_news)


def _latest_and_next(environment: Environment, function: Function) -> Iterator[Diagnosis]:
    """What is as it should be, but may look like a tick that did not come."""
    evidence = [timeline_link(environment, function)]
    ticks = list(Schedule.objects.filter(function=function).values_list("cron", "tick_at"))
    latest = function.ticks.filter(state__in=(Tick.State.FIRED, Tick.State.LATE)).order_by("-due_at").first()
    if latest and latest.fired_at and ticks:
        ticks.insert(0, (latest.cron, latest.due_at))
        which = f"The tick of {in_its_zone(latest.cron, latest.due_at)}"
        outcome = Outcome.objects.filter(event=latest.event_id, function=function).first()
        # A duplicate is the second of two schedules that ticked together.
        if outcome and not (outcome.has_started or outcome.is_held or outcome.kind == Outcome.Kind.DUPLICATE):
            event = Link.to("Its event", "event", environment, latest.event_id)
            sentence = f"{which} fired but started no run: {outcome.get_kind_display().lower()}."
            yield Diagnosis("cron_started_nothing", sentence, [event], needs_attention=False)
        elif latest.state == Tick.State.LATE:
            delay = length_of(latest.fired_at - latest.due_at)
            sentence = f"{which} fired {delay} late, because Stepwell was down or behind when it was due."
            yield Diagnosis("cron_late", sentence, evidence, needs_attention=False)
    for cron, due_at in ticks:
        if change := clock_change(cron, due_at):
            sentence = f"Daylight saving affects the tick of {in_its_zone(cron, due_at)}: {change}."
            yield Diagnosis("cron_daylight_saving", sentence, evidence, needs_attention=False)
