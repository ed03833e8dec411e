"""Decides which limited jobs may go ahead. No I/O.

A job takes all of its gates or none, so one that is blocked holds nothing. Jobs that face the same gates form a lane,
and a blocked lane waits at one gate that is full. Lanes take turns there, so a busy key cannot starve a quiet one.
"""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from engine.flow.rates import Rate
from engine.flow.rules import GateRules

_MICROSECOND = timedelta(microseconds=1)


class Gate(msgspec.Struct):
    """A row of `engine_gate`."""

    key: int
    used: int = 0  # concurrency: the slots that jobs hold
    full_at: datetime | None = None  # throttle: its bucket
    wake_at: datetime | None = None  # when to look at it again, if no slot has been given back by then


class Waiter(NamedTuple):
    run_rank: datetime
    is_placeholder: bool  # it stands for the jobs that were not loaded, and so comes after its equals that were
    priority: int
    run_id: str = ""
    step_key: str = ""
    is_blocked: bool = True


class LaneRow(msgspec.Struct):
    """A row of `engine_lane`."""

    id: int
    function_id: int
    rules: int
    slots: list[int] | None
    throttle: int | None
    gate: int | None = None  # where it waits
    turn: datetime | None = None  # its place there
    head: datetime | None = None  # none of its jobs ranks before this
    priority: int = 0  # of the first
    served_at: datetime | None = None


@dataclass
class Lane:
    row: LaneRow
    limits: list[tuple[Gate, int | Rate]]
    waiters: list[Waiter] = field(default_factory=list)  # a heap

    def room(self, now: datetime) -> float:
        return min((_room(gate, limit, now) for gate, limit in self.limits), default=math.inf)

    def turn(self) -> datetime:
        """A lane that was just served goes to the back, as if its next job had only then arrived."""
        first, served_at = self.waiters[0], self.row.served_at
        return max(first.run_rank, served_at - timedelta(seconds=first.priority)) if served_at else first.run_rank


def limits_of(row: LaneRow, rules: GateRules, gates: dict[int, Gate], now: datetime) -> list[tuple[Gate, int | Rate]]:
    """None for a lane from before a change of keys: its jobs pass, and are given their new gates when claimed."""
    if row.rules != rules.fingerprint:
        return []
    strictest: dict[int, int] = {}  # two shared limits may name one key
    for key, limit in zip(row.slots or (), rules.slot_limits, strict=False):
        strictest[key] = min(limit, strictest.get(key, limit))
    limits: list[tuple[Gate, int | Rate]] = [(gates[key], limit) for key, limit in strictest.items()]
    if row.throttle is not None and rules.rate:
        gate = gates[row.throttle]
        gate.full_at = rules.rate.settle(gate.full_at, now)
        limits.append((gate, rules.rate))
    return limits


class Turns:
    """Serves the lanes in turn until each is empty or blocked."""

    def __init__(self, gates: dict[int, Gate], horizons: dict[int, datetime], now: datetime) -> None:
        """A gate has a horizon if lanes that were not loaded wait there: their turns come no earlier."""
        self._gates, self._horizons, self._now = gates, horizons, now
        # Once a lane finds a gate full, later ones wait too, even those whose own limit on that key is higher.
        self._closed: set[int] = set()

    def serve(self, lanes: Iterable[Lane]) -> list[tuple[Lane, Waiter]]:
        order = [(lane.turn(), lane.row.id, lane) for lane in lanes if lane.waiters]
        heapq.heapify(order)
        served: list[tuple[Lane, Waiter]] = []
        while order:
            turn, _, lane = heapq.heappop(order)
            if (gate := self._gate_in_the_way(lane, turn)) is not None:
                row, first = lane.row, lane.waiters[0]
                row.gate, row.turn, row.head, row.priority = gate.key, turn, first.run_rank, first.priority
                continue
            for gate, limit in lane.limits:
                if isinstance(limit, Rate):
                    gate.full_at = limit.spend(gate.full_at, self._now)
                else:
                    gate.used += 1
            served.append((lane, heapq.heappop(lane.waiters)))
            lane.row.served_at = self._now + len(served) * _MICROSECOND
            if lane.waiters:
                heapq.heappush(order, (lane.turn(), lane.row.id, lane))
        for key in self._horizons.keys() - self._closed:
            self._wake(self._gates[key], self._now)
        for gate in self._gates.values():
            if gate.full_at and gate.full_at <= self._now:
                gate.full_at = None
            if gate.full_at:
                self._wake(gate, gate.full_at)  # to forget it
        return served

    def _gate_in_the_way(self, lane: Lane, turn: datetime) -> Gate | None:
        """The gate is then sure to be looked at again: it has a slot out, or a time to wake."""
        # Where it already waits comes first, so that a lane moves only when it must.
        for gate, limit in sorted(lane.limits, key=lambda pair: pair[0].key != lane.row.gate):
            if gate.key in self._closed:
                return gate
            if not _room(gate, limit, self._now):
                self._closed.add(gate.key)
                if isinstance(limit, Rate) and gate.full_at:
                    self._wake(gate, limit.next_token_at(gate.full_at))
                return gate
        for gate, _ in lane.limits:
            if turn > self._horizons.get(gate.key, turn):
                return gate
        if lane.waiters[0].is_placeholder and lane.row.gate is not None:
            self._wake(self._gates[lane.row.gate], self._now)
            return self._gates[lane.row.gate]
        return None

    @staticmethod
    def _wake(gate: Gate, moment: datetime) -> None:
        gate.wake_at = min(gate.wake_at or moment, moment)


def _room(gate: Gate, limit: int | Rate, now: datetime) -> int:
    return limit.tokens(gate.full_at, now) if isinstance(limit, Rate) else max(0, limit - gate.used)
