"""One pass of the router: a single transaction over the head of one environment's inbox."""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from db.errors import TRANSIENT_ERRORS
from engine.catalog import Catalog, CatalogCache
from engine.routing import announcements
from engine.routing.triggers import trigger_functions
from engine.routing.waits import WaitMatcher, load_shapes
from engine.sql import sql
from events.models import InboxItem
from events.store import load_events

_ITEMS_PER_PASS = 1_000
_BYTES_PER_PASS = 16 * 2**20


log = logging.getLogger(__name__)


class Item(NamedTuple):
    event_id: str | None
    only_function_id: int | None
    ended_run_id: str | None


class Pass(NamedTuple):
    items: int
    more_remain: bool


class Passes:
    def __init__(self) -> None:
        self._catalogs = CatalogCache()

    def route(self) -> Pass | None:
        """None if no environment has work, other than those that another engine is routing."""
        try:
            return self._transact(_route_together)
        except TRANSIENT_ERRORS:
            raise
        except Exception:
            return self._transact(_route_singly)

    def seconds_until_a_wait_expires(self) -> float | None:
        seconds: float | None = sql.run("find_next_deadline")[0][0]
        return seconds

    @transaction.atomic
    def _transact(self, route_items: Callable[[int, list[Item], Catalog, WaitMatcher], "_Routed"]) -> Pass | None:
        locked = sql.run("lock_router")
        if not locked:
            return None
        environment_id, routed_until, now, has_unarmed, has_expired = locked[0]
        rows = sql.run("drain_inbox", environment_id=environment_id, limit=_ITEMS_PER_PASS, bytes=_BYTES_PER_PASS)
        waits = WaitMatcher(environment_id)
        routed, more_remain = _Routed([], False), False
        if rows:
            *_, more_remain, revision = rows[0]
            routed = route_items(environment_id, [Item(*row[:3]) for row in rows], self._catalogs.at(revision), waits)
            routed_until = max(filter(None, [routed_until, *routed.times]), default=None)
        if has_unarmed or routed.added_waits:
            awaited = waits.arm(routed_until)
            announcements.announce_missed(
                environment_id, awaited, lambda: self._catalogs.at(sql.run("read_clock")[0][1])
            )
        # An event that came in time may still be in the inbox: its wait must not time out first.
        settled_until = min(routed.times, default=None) if more_remain else now
        if has_expired and settled_until:
            waits.expire(settled_until)
        waits.save()
        sql.run("finish_pass", environment_id=environment_id, routed_until=routed_until)
        return Pass(len(rows), more_remain)


class _Routed(NamedTuple):
    times: list[datetime]  # when each event was received
    added_waits: bool


def _route_together(environment_id: int, items: list[Item], catalog: Catalog, waits: WaitMatcher) -> _Routed:
    events = load_events(item.event_id for item in items if item.event_id)
    arrivals = [(events[item.event_id], item.only_function_id) for item in items if item.event_id]
    shapes = load_shapes(environment_id, [*announcements.NAMES, *(event.name for event in events.values())])
    started = trigger_functions(environment_id, arrivals, catalog)
    announcements.announce(environment_id, [item.ended_run_id for item in items if item.ended_run_id], shapes, catalog)
    waits.match([event for event, _ in arrivals], shapes)
    added_waits = any(catalog.functions[run.function_id].cancel_rules for run in started)
    return _Routed([event.received_at for event in events.values()], added_waits)


def _route_singly(environment_id: int, items: list[Item], catalog: Catalog, waits: WaitMatcher) -> _Routed:
    """After a pass has failed on its data: the item to blame is set aside, with the cause, and holds up no other."""
    times = []
    for item in items:
        try:
            with transaction.atomic():
                times += _route_together(environment_id, [item], catalog, waits).times
        except TRANSIENT_ERRORS:
            raise
        except Exception as error:
            log.exception("Could not route %s", item.event_id or f"the end of run {item.ended_run_id}")
            InboxItem.objects.create(environment_id=environment_id, error=repr(error)[:1000], **item._asdict())
    return _Routed(times, added_waits=True)


def retry_set_aside() -> None:
    """At each start, since an upgrade may have mended the cause."""
    InboxItem.objects.exclude(error=None).update(error=None)
