"""Fires cron triggers, and records what came of each tick."""

from datetime import datetime, timedelta
from itertools import islice

from django.db.models import F, QuerySet

from db.fields import new_id
from engine.models import Schedule
from engine.protocol.registration import Trigger
from engine.routing.jitter import with_jitter
from events import payloads
from events.models import Event
from events.store import NewEvent, store_events
from runs.cron import ticks_after
from runs.models import Function, Tick

LATE_AFTER = timedelta(seconds=30)
_TICKS_PER_PASS = 5_000


def replace_schedules(function: Function, triggers: list[Trigger], now: datetime) -> None:
    """One that is unchanged keeps its next tick, so that a sync at that very moment cannot skip it."""
    wanted = {
        trigger.cron: trigger.jitter.total_seconds() if trigger.jitter else 0 for trigger in triggers if trigger.cron
    }
    stored = Schedule.objects.filter(function=function)
    remove_schedules(stored.exclude(cron__in=wanted), now)
    if wanted:  # one that is back before its next tick has lost nothing
        function.ticks.filter(state=Tick.State.REMOVED, cron__in=wanted, due_at__gt=now).delete()
    for cron, seconds in wanted.items():
        jitter = timedelta(seconds=seconds)
        first = next(with_jitter(ticks_after(cron, now), jitter, function.id), None)
        if first and not stored.filter(cron=cron).update(jitter=jitter):
            schedule = Schedule(environment_id=function.app.environment_id, function=function, cron=cron, jitter=jitter)
            schedule.tick_at, schedule.fire_at = first
            schedule.save()


def remove_schedules(schedules: QuerySet[Schedule], now: datetime) -> None:
    """Each leaves its next tick behind, to say why that never came."""
    ticks = [
        Tick(function_id=one.function_id, cron=one.cron, due_at=one.tick_at, state=Tick.State.REMOVED, noted_at=now)
        for one in schedules.select_for_update()
    ]
    if ticks:
        Tick.objects.bulk_create(ticks, ignore_conflicts=True)
        schedules.delete()


def fire_schedules(environment_id: int, now: datetime) -> None:
    """Of the ticks that are due, only the latest of each schedule runs. The caller holds the router."""
    due = Schedule.objects.filter(environment=environment_id, fire_at__lte=now).order_by("fire_at")
    ticks: list[Tick] = []
    schedules, events = [], []
    due = due.select_for_update(no_key=True, skip_locked=True, of=["self"])
    for schedule in due.annotate(paused_at=F("function__paused_at"))[:500]:
        if len(ticks) >= _TICKS_PER_PASS:
            break
        coming = with_jitter(ticks_after(schedule.cron, schedule.tick_at), schedule.jitter, schedule.function_id)
        for next_tick_at, next_fire_at in islice(coming, _TICKS_PER_PASS):
            tick = Tick(function_id=schedule.function_id, cron=schedule.cron, due_at=schedule.tick_at, state="missed")
            ticks.append(tick)
            if is_latest := next_fire_at > now:
                events.append(timer_event(environment_id, tick, schedule.fire_at, now))
                is_late = now - schedule.fire_at > LATE_AFTER
                tick.state = "paused" if schedule.paused_at else "late" if is_late else "fired"
                tick.event_id, tick.fired_at = events[-1].id, now
            else:
                tick.noted_at = now
            schedule.tick_at, schedule.fire_at = next_tick_at, next_fire_at
            if is_latest:
                break
        schedules.append(schedule)
    Schedule.objects.bulk_update(schedules, ["tick_at", "fire_at"])
    Tick.objects.bulk_create(ticks, ignore_conflicts=True)
    if events:
        store_events(events)


def timer_event(environment_id: int, tick: Tick, fire_at: datetime, sent_at: datetime) -> NewEvent:
    payload = payloads.encode({"cron": tick.cron, "scheduledAt": tick.due_at, "fireAt": fire_at})
    return NewEvent(
        new_id(),
        environment_id,
        "inngest/scheduled.timer",
        Event.Origin.CRON,
        payload,
        # Two schedules of one function may tick together; the id makes that one run.
        external_id=f"{tick.due_at:%Y-%m-%dT%H:%M:%SZ}",
        ts=int(sent_at.timestamp() * 1000),
        only_function_id=tick.function_id,
    )
