"""Matches events to the runs that wait for them or are cancelled by them.

A wait is found by a key: a hash of its event's name and of the values that its `==` terms demand. An event is looked
up under one key for each shape of wait on its name, so the cost does not grow with the number of waits.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice, product

from msgspec.structs import asdict

from engine.digests import short_digest
from engine.expressions import compile_expression, tokens_at
from engine.lifecycle import NewWait, WaitEnding
from engine.routing.edits import Edits
from engine.sql import sql
from events.models import Event
from events.store import StoredEvent, load_events

Paths = tuple[tuple[str, ...], ...]

_MAX_KEY_TERMS = 4
_MAX_PATH_LENGTH = 200
_EVENTS_AT_ONCE = 200


class Wait(NewWait):
    """One that is stored, and names an event."""

    event_name: str = ""
    match_key: int | None = None
    trigger_id: str = ""


def load_shapes(environment_id: int, names: Iterable[str]) -> dict[str, set[Paths]]:
    shapes = defaultdict(set)
    for name, paths in sql.run("load_wait_shapes", environment_id=environment_id, names=list(set(names))):
        shapes[name].add(tuple(map(tuple, json.loads(paths))))
    return shapes


class WaitMatcher:
    def __init__(self, environment_id: int, edits: Edits) -> None:
        self._environment_id, self._edits = environment_id, edits

    def match(self, events: Sequence[StoredEvent], shapes: dict[str, set[Paths]]) -> None:
        """Offer newly routed events to the waits that are already armed."""
        if by_key := _events_by_key(events, shapes):
            rows = sql.run("load_waits_by_key", environment_id=self._environment_id, keys=list(by_key))
            self._offer(by_key, [Wait(*row) for row in rows])

    def arm(self, routed_until: datetime | None) -> dict[str, datetime]:
        """Key the new waits, and offer them the events that were routed before they existed.

        Returns the names that they wait for, each with the earliest time that counts.
        """
        waits = [Wait(*row) for row in sql.run("load_unarmed_waits", environment_id=self._environment_id)]
        by_name: dict[str, list[Wait]] = defaultdict(list)
        shapes: dict[str, set[Paths]] = defaultdict(set)
        for wait, trigger in _with_triggers(waits):
            terms = compile_expression(wait.condition).equalities(trigger.value) if wait.condition and trigger else {}
            paths = tuple(sorted(path for path in terms if len(json.dumps(path)) <= _MAX_PATH_LENGTH))[:_MAX_KEY_TERMS]
            wait.match_key = short_digest(wait.event_name, paths, [terms[path] for path in paths])
            by_name[wait.event_name].append(wait)
            shapes[wait.event_name].add(paths)
            self._edits.armed.append({**asdict(wait), "paths": json.dumps(paths)})
        awaited = {name: min(wait.since for wait in waiting) for name, waiting in by_name.items()}
        for name, since in awaited.items():
            if routed_until is None or routed_until < since:
                continue
            missed = Event.objects.filter(
                environment=self._environment_id, name=name, received_at__range=(since, routed_until)
            ).exclude(origin__in=Event.NEVER_ROUTED)
            ids = iter(missed.order_by("received_at").values_list("id", flat=True))
            while events := load_events(islice(ids, _EVENTS_AT_ONCE)):
                in_order = sorted(events.values(), key=lambda event: event.received_at)
                self._offer(_events_by_key(in_order, shapes), by_name[name])
        return awaited

    def expire(self, until: datetime) -> None:
        expired = sql.run("load_expired_waits", environment_id=self._environment_id, until=until)
        for run_id, step_key, is_timeout, is_unarmed in expired:
            if is_timeout:
                self._edits.time_out(run_id, step_key)
            elif not is_unarmed:  # one that is has yet to be offered the events that it missed
                self._edits.end_wait(WaitEnding(run_id, step_key))

    def _offer(self, events_by_key: dict[int | None, list[StoredEvent]], waits: Sequence[Wait]) -> None:
        ended = self._edits.ended_waits
        candidates = [w for w in waits if w.match_key in events_by_key and (w.run_id, w.step_key) not in ended]
        for wait, trigger in _with_triggers(candidates):
            event = next((event for event in events_by_key[wait.match_key] if wait.accepts(event, trigger)), None)
            if event is None:
                continue
            self._edits.end_wait(WaitEnding(wait.run_id, wait.step_key, event.id))
            if wait.cancels:
                self._edits.cancel_by(wait.run_id, event)


def _with_triggers(waits: Sequence[Wait]) -> Iterable[tuple[Wait, StoredEvent | None]]:
    """Each wait with its run's own event, if it has a condition that may read it."""
    for start in range(0, len(waits), _EVENTS_AT_ONCE):
        some = waits[start : start + _EVENTS_AT_ONCE]
        triggers = load_events({wait.trigger_id for wait in some if wait.condition})
        yield from ((wait, triggers.get(wait.trigger_id)) for wait in some)


def _events_by_key(events: Sequence[StoredEvent], shapes: dict[str, set[Paths]]) -> dict[int | None, list[StoredEvent]]:
    by_key: dict[int | None, list[StoredEvent]] = {}
    for event in events:
        for paths in shapes.get(event.name, ()):
            for tokens in product(*(tokens_at(event.value, path) for path in paths)):
                by_key.setdefault(short_digest(event.name, paths, tokens), []).append(event)
    return by_key
