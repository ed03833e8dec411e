"""One pass of the router: a single transaction over the head of one environment's inbox."""

from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from engine.catalog import CatalogCache
from engine.routing import announcements
from engine.routing.triggers import trigger_functions
from engine.routing.waits import WaitMatcher, load_shapes
from engine.sql import sql
from events.store import load_events

_ITEMS_PER_PASS = 1_000
_BYTES_PER_PASS = 16 * 2**20


class Pass(NamedTuple):
    items: int
    more_remain: bool


class Passes:
    def __init__(self) -> None:
        self._catalogs = CatalogCache()

    @transaction.atomic
    def route(self) -> Pass | None:
        """None if no environment has work, other than those that another engine is routing."""
        locked = sql.run("lock_router")
        return self._route_environment(*locked[0]) if locked else None

    def seconds_until_a_wait_expires(self) -> float | None:
        seconds: float | None = sql.run("find_next_deadline")[0][0]
        return seconds

    def _route_environment(
        self, environment_id: int, routed_until: datetime | None, now: datetime, has_unarmed: bool, has_expired: bool
    ) -> Pass:
        items = sql.run("drain_inbox", environment_id=environment_id, limit=_ITEMS_PER_PASS, bytes=_BYTES_PER_PASS)
        waits = WaitMatcher(environment_id)
        settled_until: datetime | None = now
        more_remain = False
        if items:
            *_, more_remain, revision = items[0]
            catalog = self._catalogs.at(revision)
            events = load_events(event_id for event_id, *_ in items if event_id)
            arrivals = [(events[event_id], invoked) for event_id, invoked, *_ in items if event_id]
            shapes = load_shapes(environment_id, [*announcements.NAMES, *(event.name for event in events.values())])

            started = trigger_functions(environment_id, arrivals, catalog)
            has_unarmed |= any(catalog.functions[run.function_id].cancel_rules for run in started)
            waits.match([event for event, _ in arrivals], shapes)
            announcements.announce(environment_id, [item[2] for item in items if item[2]], shapes, catalog)

            times = [event.received_at for event in events.values()]
            routed_until = max([*times, routed_until] if routed_until else times, default=None)
            if more_remain:
                # An event that came in time may still be in the inbox: its wait must not time out first.
                settled_until = min(times, default=None)
        if has_unarmed:
            waits.arm(routed_until)
        if has_expired and settled_until:
            waits.expire(settled_until)
        waits.save()
        sql.run("finish_pass", environment_id=environment_id, routed_until=routed_until)
        return Pass(len(items), more_remain)
