"""One pass of the router: a single transaction over the head of one environment's inbox and its due timers.

The end of a run comes back through the inbox too, which is the only loop in an event's path.
"""

import logging
from datetime import datetime
from typing import NamedTuple

from django.db import transaction

from db.errors import TRANSIENT_ERRORS
from engine.actions import cancellations
from engine.catalog import CatalogCache
from engine.lifecycle import WaitEnding
from engine.loops import plan_for_queues
from engine.routing import announcements
from engine.routing.edits import Edits, NameTaken
from engine.routing.floor import Floor
from engine.routing.schedules import fire_schedules
from engine.routing.starts import Starts
from engine.routing.waits import WaitMatcher, load_shapes
from engine.sql import sql
from events.models import InboxItem
from events.store import StoredEvent, load_events

_ITEMS_PER_PASS = 1_000
_BYTES_PER_PASS = 16 * 2**20

log = logging.getLogger(__name__)


class Item(NamedTuple):
    event_id: str | None
    event_name: str
    received_at: datetime | None
    only_function_id: int | None
    ended_run_id: str | None


class Pass(NamedTuple):
    items: int
    more_remain: bool  # in this inbox
    is_last: bool = False  # any further work will be announced, or has a deadline


class _Router(NamedTuple):
    environment_id: int
    routed_until: datetime | None
    cancelled_until: datetime | None
    now: datetime
    has_unarmed: bool
    has_due: bool
    others_have_work: bool


class Passes:
    def __init__(self) -> None:
        self._catalogs, self._floor = CatalogCache(), Floor()

    def begin_connection(self) -> None:
        self._floor = Floor()  # a standby that has taken over may give the same ids again
        plan_for_queues()

    def route(self) -> Pass | None:
        """None if no environment has work, other than those that another engine is routing."""
        try:
            self._floor.rise()
            with transaction.atomic():
                if not (locked := sql.run("lock_router", floor=self._floor.id)):
                    return None
                router = _Router(*locked[0])
                return self._route(router, *_drain(router, self._floor, _ITEMS_PER_PASS))
        except TRANSIENT_ERRORS:
            raise
        except NameTaken:
            return Pass(0, more_remain=True)
        except Exception:
            if not (count := self._route_singly()):
                raise
            return Pass(count, more_remain=True)

    def seconds_until_due(self) -> float | None:
        seconds: float | None = sql.run("find_next_deadline")[0][0]
        return seconds

    def _route_singly(self) -> int:
        """After a pass has failed on its data: the item to blame is set aside with the cause, to hold up no other."""
        for count in range(_ITEMS_PER_PASS):
            with transaction.atomic():
                if not (locked := sql.run("lock_router", floor=self._floor.id)):
                    return count
                router = _Router(*locked[0])._replace(has_unarmed=False, has_due=False)
                items, more_remain = _drain(router, self._floor, 1)
                if not items:
                    # The fault is in its timers. Go to the back of the line, so that other environments are routed.
                    sql.run("finish_pass", environment_id=router.environment_id, routed_until=router.routed_until)
                    return count
                try:
                    with transaction.atomic():
                        self._route(router, items, more_remain)
                except (*TRANSIENT_ERRORS, NameTaken):
                    raise
                except Exception as error:
                    log.exception("Could not route %s", items[0].event_id or f"the end of run {items[0].ended_run_id}")
                    fields = {**items[0]._asdict(), "error": repr(error)[:1000]}
                    InboxItem.objects.create(environment_id=router.environment_id, **fields)
        return _ITEMS_PER_PASS

    def _route(self, router: _Router, items: list[Item], more_remain: bool) -> Pass:
        environment_id = router.environment_id
        catalog, edits = self._catalogs.at(sql.run("read_clock")[0][1]), Edits(environment_id)
        waits, starts = WaitMatcher(environment_id, edits), Starts(environment_id, catalog, edits)

        if items:
            names = {item.event_name for item in items}
            shapes = load_shapes(environment_id, [*announcements.NAMES, *names])
            heard = {name for name in names if name in shapes or catalog.hears(environment_id, name)}
            arrivals = _load_arrivals([item for item in items if item.event_name in heard or item.only_function_id])
            # Before the starts: an event that cancels a singleton's run frees its key for the next.
            waits.match([event for event, _ in arrivals], shapes)
            starts.route(arrivals)
            if ended := [item.ended_run_id for item in items if item.ended_run_id]:
                announcements.announce(environment_id, ended, shapes, catalog)
                for caller in sql.run("load_callers", ids=ended):
                    edits.end_wait(WaitEnding(*caller))
        times = [item.received_at for item in items if item.received_at]
        routed_until = max(filter(None, [router.routed_until, *times]), default=None)
        # An event that came in time may still be in the inbox: nothing may time out before it is routed.
        settled_until = min(times, default=None) if more_remain else router.now
        if router.has_due and settled_until:
            starts.release_due(settled_until)
        starts.save()
        if router.cancelled_until:
            _cancel_covered(starts, edits, router.cancelled_until)
        # After the starts, whose cancel rules it arms, and before the expiries, which pass over unarmed waits.
        if router.has_unarmed or any(run.waits for run, _ in starts.runs.values()):
            announcements.announce_missed(environment_id, waits.arm(routed_until), catalog)
        if router.has_due and settled_until:
            waits.expire(settled_until)
        if router.has_due:
            fire_schedules(environment_id, router.now)
        edits.save()
        sql.run("finish_pass", environment_id=environment_id, routed_until=routed_until)
        return Pass(len(items), more_remain, not (more_remain or router.has_due or router.others_have_work))


def _drain(router: _Router, floor: Floor, limit: int) -> tuple[list[Item], bool]:
    rows = sql.run(
        "drain_inbox", environment_id=router.environment_id, floor=floor.id, limit=limit, bytes=_BYTES_PER_PASS
    )
    return [Item._make(row[:-1]) for row in rows], bool(rows and rows[0][-1])


def _load_arrivals(items: list[Item]) -> list[tuple[StoredEvent, int | None]]:
    events = load_events(item.event_id for item in items if item.event_id)
    return [(events[item.event_id], item.only_function_id) for item in items if item.event_id]


def _cancel_covered(starts: Starts, edits: Edits, cancelled_until: datetime) -> None:
    """A cancellation rule also covers the runs whose events were still in the inbox when it was made."""
    if old := [(run.row, event) for run, event in starts.runs.values() if run.row.queued_at <= cancelled_until]:
        rules = cancellations.rules_since([row.function_id for row, _ in old], min(row.queued_at for row, _ in old))
        for row, event in old:
            own = (rule for rule in rules if rule.function_id == row.function_id)
            if any(cancellations.covers(rule, row.queued_at, event) for rule in own):
                edits.cancel(row.id, cancellations.REASON, row.queued_at)


def retry_set_aside() -> None:
    """At each start, since an upgrade may have mended the cause."""
    InboxItem.objects.exclude(error=None).update(error=None)
