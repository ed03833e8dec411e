"""A step that waits for an event, and the stored events that come nearest to what it wants."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from db.statements import as_json
from engine.expressions import compile_expression, holds
from engine.expressions.expression import Demand
from engine.lifecycle import NewWait
from engine.why.sql import sql
from events import payloads
from events.models import Event
from events.store import StoredEvent, load_events

ANY_SIZE = 2**30
_LOOKS_BACK = timedelta(hours=1)  # from the run's own event
_MICROSECOND = timedelta(microseconds=1)
_BYTES_PER_EVENT = 2_000
_LONGEST_VALUE = 1_000


@dataclass
class Waiter:
    wait: NewWait
    step_name: str
    function_id: int
    function_key: str
    chain_id: str
    own_event_ids: list[str]
    used: dict[str, datetime]  # by name, when the latest event came that resumed an earlier step
    trigger: StoredEvent

    @property
    def event_name(self) -> str:
        return self.wait.event_name or ""

    @property
    def earliest(self) -> datetime:
        """An event from before this has nothing to do with the wait."""
        used_at = self.used.get(self.event_name)
        return used_at + _MICROSECOND if used_at else self.trigger.received_at - _LOOKS_BACK

    @cached_property
    def demands(self) -> list[Demand]:
        """Those that tell this run from others come first."""
        found = compile_expression(self.wait.condition).demands(self.trigger.value) if self.wait.condition else []
        return sorted(found, key=lambda demand: not demand.is_correlated)

    def came_early(self, event: StoredEvent) -> bool:
        """By the router's own test, had the wait been listening then."""
        sooner = replace(self.wait, since=self.earliest, expires_at=self.wait.since - _MICROSECOND)
        return event.id not in self.own_event_ids and sooner.accepts(event, self.trigger)

    def would_take(self, event: StoredEvent) -> bool:
        """Whatever its name and time."""
        return not self.wait.condition or holds(self.wait.condition, self.trigger.value, event.value)


class Candidate(NamedTuple):
    event: StoredEvent
    is_anothers: bool  # it resumed another run of the same function


@dataclass
class Stretch:
    """The events of one name between two times, read from one end. `search` fills in the rest."""

    waiter: Waiter
    name: str
    since: datetime
    until: datetime
    is_backwards: bool = True
    seen: int = 0
    candidates: list[Candidate] = field(default_factory=list)  # the nearest first


def load_waiters(steps: Iterable[tuple[str, str]], largest_trigger: int = ANY_SIZE) -> list[Waiter]:
    """Those of these steps, each a run's id and a step's key, that wait for an event. The newest first."""
    rows = sql.run("load_waiters", steps=as_json(steps), bytes=largest_trigger)
    triggers = load_events({row[-3][0] for row in rows})
    return [
        Waiter(NewWait(*wait), name, function_id, key, chain_id, ids, dict(zip(names, times, strict=True)), trigger)
        for *wait, name, function_id, key, chain_id, ids, names, times in rows
        if (trigger := triggers.get(ids[0]))
    ]


def search(environment_id: int, stretches: Sequence[Stretch], most: int, best: int) -> None:
    """Reads `most` events of each stretch in the database, and loads only the `best` of them."""
    rows = sql.run(
        "find_candidates",
        environment=environment_id,
        stretches=as_json(_describe(place, stretch) for place, stretch in enumerate(stretches)),
        never_routed=[str(origin) for origin in Event.NEVER_ROUTED],
        most=most,
        bytes=most * _BYTES_PER_EVENT,
        best=best,
    )
    events = load_events({event_id for _, event_id, *_ in rows if event_id})
    for place, event_id, seen, is_anothers in rows:
        stretches[place].seen = seen
        if event_id in events:
            stretches[place].candidates.append(Candidate(events[event_id], is_anothers))


def as_text(value: object) -> str | None:
    """A single value as PostgreSQL reads it out of a payload."""
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) not in (str, int, float, bool):
        return None
    return payloads.storable(value if isinstance(value, str) else json.dumps(value))


def _describe(place: int, stretch: Stretch) -> dict[str, object]:
    waiter = stretch.waiter
    row = {"place": place, "function": waiter.function_id, "chain": waiter.chain_id, "name": stretch.name}
    row |= {"since": stretch.since, "until": stretch.until, "is_backwards": stretch.is_backwards}
    searchable = (
        ([payloads.storable(key) for key in path[1:]], text)
        for path, value, _ in waiter.demands
        if path[0] == "data" and (text := as_text(value)) is not None and len(text) <= _LONGEST_VALUE
    )
    for prefix, (path, text) in zip(("", "next_"), searchable, strict=False):
        row |= {f"{prefix}path": path, f"{prefix}wanted": text}
    return row
