"""Gives a waiting step the event that came too early for it."""

from django.db import transaction

from access.audit import Actor
from engine.lifecycle import WaitEnding, end_waits
from engine.sql import sql
from engine.why.waiters import load_waiters
from events.models import Event
from events.store import load_events
from runs.control import Refused
from runs.lookups import get_event, one_run


@transaction.atomic
def deliver_early_event(actor: Actor, run_id: str, step_key: str, event_id: str) -> None:
    """No other wait, trigger or cancel rule sees the event again.

    Whoever ends a wait, be it a match, a timeout or a cancel, locks its run first and finds it gone if it comes second.
    """
    one_run(actor.environment, run_id)
    stored = get_event(actor.environment, event_id)
    sql.run("lock_runs", ids=[run_id])
    if not (waiters := load_waiters([(run_id, step_key)])):
        raise Refused("This step is not waiting for an event, so nothing was delivered.")
    waiter, event = waiters[0], load_events([stored.id])[stored.id]
    if waiter.wait.expires_at < sql.run("read_clock")[0][0]:
        raise Refused("This wait has timed out, so nothing was delivered.")
    if stored.origin in Event.NEVER_ROUTED or not waiter.came_early(event):
        raise Refused(
            "Only a matching event that came before this wait began, and is new to this run, can be delivered."
        )
    end_waits([WaitEnding(run_id, step_key, event.id)])
    summary = f"Deliver an early event {event.name} to {waiter.step_name} in a run of {waiter.function_key}"
    actor.record("deliver", summary, [("run", run_id), ("event", event.id)])
