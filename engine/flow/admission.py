"""Makes due jobs ready, as far as their gates allow. It is the last thing that a dispatcher's transaction does.

Whoever holds the gatekeeper's row waits for no other lock, so it is safe to wait for with runs already locked.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from db.statements import Row, as_json
from engine.catalog import Catalog
from engine.digests import short_digest
from engine.flow.lanes import Gate, Lane, LaneRow, Turns, Waiter, limits_of
from engine.sql import sql

_JOBS_PER_LANE = 100
_LANES_PER_WAKE = 100
_NO_GATES_PASSED = -1  # as `rules`, it sends the job to its gates even if the old ones have come back by then
_SPARE_LANES = 4  # beyond one for each free slot, for lanes that turn out to be empty or blocked elsewhere


class DueJob(NamedTuple):
    function_id: int
    run_id: str
    step_key: str
    run_rank: datetime
    priority: int
    rules: int
    slots: list[int] | None
    throttle: int | None
    is_held: bool  # the first call of a function that is paused


class Move(msgspec.Struct):
    """A job that may now be claimed at this rank, or else is held, or blocked in this lane."""

    run_id: str
    step_key: str
    rank: datetime | None = None
    holds_slots: bool = False
    rules: int | None = None
    lane: int | None = None
    is_held: bool = False


class Admission:
    def __init__(self, catalog: Catalog, now: datetime, next_wake_at: datetime | None) -> None:
        self._catalog, self._now = catalog, now
        self._gates: dict[int, Gate] = {}
        self._stored_gates: dict[int, Gate] = {}
        self._moves: list[Move] = []
        self.next_wake_at = next_wake_at  # of any gate, as last seen

    def admit(self, due: Sequence[DueJob], released: Sequence[int], wake_gates: bool) -> list[Row]:
        """`due` are timed jobs that the caller has locked, and `released` the slots that it has given back.

        Returns the function, state and first rank of the jobs that it has moved.
        """
        limited = []
        for job in due:
            if job.is_held:
                self._moves.append(Move(job.run_id, job.step_key, job.run_rank, is_held=True))
            elif job.slots or job.throttle:
                limited.append(job)
            else:
                self._let_through(job)
        if limited or released or wake_gates:
            self._pass_gates(limited, Counter(released))
        return sql.run("move_jobs", moves=as_json(self._moves)) if self._moves else []

    def _pass_gates(self, due: Sequence[DueJob], released: Counter[int]) -> None:
        if sql.run("lock_gatekeeper")[0][0] != self._catalog.revision:
            sql.run("wake_all_gates", revision=self._catalog.revision, now=self._now)  # a limit may have been raised
        arrivals: dict[int, list[DueJob]] = {}
        for job in due:
            arrivals.setdefault(short_digest(job.function_id, job.rules, job.slots, job.throttle), []).append(job)

        woken = self._load_gates([*released, *(key for job in due for key in _keys(job))], self._now)
        wanted = {
            key: released[key] + (_LANES_PER_WAKE if key in woken else _SPARE_LANES) for key in self._stored_gates
        }
        for key, gate in self._gates.items():
            gate.used, gate.wake_at = gate.used - released[key], None
        stored, horizons = _load_lanes(wanted, list(arrivals))
        self._load_gates(key for row in stored.values() for key in (row.gate, *_keys(row)) if key is not None)

        lanes = {lane_id: self._lane(copy(row)) for lane_id, row in stored.items()}
        self._load_waiters(lanes)
        for lane_id, jobs in arrivals.items():
            if lane_id not in lanes:
                job = jobs[0]
                lanes[lane_id] = self._lane(LaneRow(lane_id, job.function_id, job.rules, job.slots, job.throttle))
            for job in jobs:
                waiter = Waiter(job.run_rank, False, job.priority, job.run_id, job.step_key, is_blocked=False)
                heapq.heappush(lanes[lane_id].waiters, waiter)

        for lane, waiter in Turns(self._gates, horizons, self._now).serve(lanes.values()):
            move = self._let_through(waiter)
            move.holds_slots, move.rules = (bool(lane.row.slots), None) if lane.limits else (False, _NO_GATES_PASSED)
        for lane in lanes.values():
            newcomers = (waiter for waiter in lane.waiters if not waiter.is_blocked)
            self._moves += [Move(waiter.run_id, waiter.step_key, lane=lane.row.id) for waiter in newcomers]
        self._save(lanes, stored)

    def _let_through(self, job: DueJob | Waiter) -> Move:
        # A microsecond apart, so that they are claimed in the order in which they were let through.
        rank = self._now + timedelta(seconds=-job.priority, microseconds=len(self._moves))
        self._moves.append(Move(job.run_id, job.step_key, rank))
        return self._moves[-1]

    def _load_gates(self, keys: Iterable[int], woken_by: datetime | None = None) -> set[int]:
        """Also loads the gates that are due to wake, and returns their keys."""
        missing, woken = set(keys) - self._gates.keys(), set()
        if missing or woken_by:
            self._gates |= {key: Gate(key) for key in missing}
            for row in sql.run("load_gates", keys=list(missing), woken_by=woken_by):
                gate = self._gates[row[0]] = Gate(*row)
                self._stored_gates[gate.key] = copy(gate)
                if gate.wake_at and gate.wake_at <= self._now:
                    woken.add(gate.key)
        return woken

    def _lane(self, row: LaneRow) -> Lane:
        return Lane(row, limits_of(row, self._catalog.functions[row.function_id].gates, self._gates, self._now))

    def _load_waiters(self, lanes: dict[int, Lane]) -> None:
        """As many of each lane's jobs as could go ahead, and the place of the next."""
        rooms = {lane_id: int(min(lane.room(self._now), _JOBS_PER_LANE)) for lane_id, lane in lanes.items()}
        for lane_id, lane in lanes.items():
            if not rooms[lane_id] and lane.row.head:
                lane.waiters.append(Waiter(lane.row.head, True, lane.row.priority))
        if wanted := [(lane_id, lanes[lane_id].row.head, room + 1) for lane_id, room in rooms.items() if room]:
            for lane_id, run_rank, priority, run_id, step_key, is_mine in sql.run(
                "lock_blocked", lanes=as_json(wanted)
            ):
                waiters = lanes[lane_id].waiters
                if not (waiters and waiters[-1].is_placeholder):
                    # One that is locked is being cancelled, which may yet be rolled back: it keeps its place.
                    is_known = is_mine and len(waiters) < rooms[lane_id]
                    waiters.append(Waiter(run_rank, not is_known, priority, run_id, step_key))
        for lane in lanes.values():
            lane.waiters.sort()

    def _save(self, lanes: dict[int, Lane], stored_lanes: dict[int, LaneRow]) -> None:
        kept = {key: gate for key, gate in self._gates.items() if gate.used or gate.wake_at}
        sql.run(
            "save_gates",
            gates=as_json(gate for key, gate in kept.items() if gate != self._stored_gates.get(key)),
            idle_gates=list(self._stored_gates.keys() - kept.keys()),
            lanes=as_json(
                lane.row for key, lane in lanes.items() if lane.waiters and lane.row != stored_lanes.get(key)
            ),
            empty_lanes=[lane_id for lane_id in stored_lanes if not lanes[lane_id].waiters],
        )
        self.next_wake_at = sql.run("find_next_wake")[0][0]


def _keys(facing: DueJob | LaneRow) -> list[int]:
    return [*(facing.slots or ()), *(() if facing.throttle is None else [facing.throttle])]


def _load_lanes(wanted: dict[int, int], ids: list[int]) -> tuple[dict[int, LaneRow], dict[int, datetime]]:
    """The first lanes at each gate and those with these ids; and each gate's horizon, if more may wait there."""
    lanes, horizons = {}, {}
    if wanted:  # a lane waits at a gate that is stored
        for is_last, *columns in sql.run("load_lanes", gates=as_json(wanted.items()), ids=ids):
            row = lanes[columns[0]] = LaneRow(*columns)
            if is_last and row.gate is not None and row.turn:
                horizons[row.gate] = row.turn
    return lanes, horizons
