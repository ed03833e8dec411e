"""One round of the dispatcher: a single transaction that saves every answer in hand and claims due jobs."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from msgspec.structs import replace

from access.keys import Keyring, keyring, keyring_at_hand
from db.errors import TRANSIENT_ERRORS
from db.shortcut import Shortcut
from db.statements import as_json
from engine.catalog import Catalog, CatalogCache
from engine.dispatch.advancing import Answered, InHand, advance_runs, forget_states, gather_runs
from engine.dispatch.calls import Call, Clock, prepare_call
from engine.dispatch.holding import Holding
from engine.dispatch.leases import LEASE, Lease
from engine.dispatch.plain_steps import save_plain_steps
from engine.dispatch.queues import Head, Queues
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.settlement import Answer
from engine.dispatch.shares import Shares
from engine.dispatch.storage import save_runs
from engine.flow.admission import Admission, DueJob
from engine.protocol.errors import Error
from engine.protocol.replies import Failure
from engine.sql import sql

_TIMERS_PER_ROUND = 1_000
_SECONDS_WHEN_LOCKED = 0.005  # a job that is due but locked is looked at again shortly, not in a spin
# While the database was away no engine could renew a lease. Those that are alive get this long to come back too.
_SECONDS_OF_GRACE = 8

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    calls: list[Call]
    next_due: float  # on this machine's monotonic clock: when a round will next have something to do


class Rounds:
    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy
        self._catalogs, self._queues, self._shares = CatalogCache(), Queues(), Shares()
        self._holding = Holding(self._queues)
        self._gates_wake_at: datetime | None = None
        self._grace_until = -math.inf
        self.is_stopping = False  # it then saves answers, and leaves every next call to another engine

    def play(self, answered: Sequence[Answered], capacity: int, sweep: bool, announced: Sequence[Head] = ()) -> Round:
        """`capacity` is how many jobs to claim. A sweep also looks for unannounced jobs and expired leases."""
        self._queues.note(announced)
        try:
            with self._noting_outages():
                played = self._play(answered, capacity, sweep)
        except Exception as error:
            forget_states(answered)
            if isinstance(error, TRANSIENT_ERRORS) or not answered:
                raise
            played = Round([call for item in answered for call in self._save_alone(*item)], time.monotonic())
        self._shares.replace(answered, played.calls)
        return played

    async def play_plain_steps(self, answered: Sequence[Answered], shortcut: Shortcut) -> list[Call] | None:
        """In place of a round when nothing else is due. None if these answers need one after all."""
        catalog, keys = self._catalogs.last, keyring_at_hand()
        if not catalog or not keys or self.is_stopping or self._queues.claimable():
            return None
        if saved := await save_plain_steps(answered, catalog, self._policy, shortcut):
            calls = _prepare_calls(*saved, answered, keys)
            self._shares.replace(answered, calls)
            return calls
        return None

    def extend_leases(self, calls: Sequence[Call], by: timedelta = LEASE) -> None:
        if calls:
            held_until, leases = time.time() + by.total_seconds(), {call.generation: call.lease for call in calls}
            with self._noting_outages():
                for (generation,) in sql.run("extend_leases", generations=list(leases), lease=by):
                    leases[generation].held_until = held_until

    @contextmanager
    def _noting_outages(self) -> Iterator[None]:
        try:
            yield
        except TRANSIENT_ERRORS:
            self._grace_until = time.monotonic() + _SECONDS_OF_GRACE
            raise

    def _save_alone(self, call: Call, answer: Answer) -> list[Call]:
        """After a batch has failed on its data: only the answer to blame is lost, and its run says so."""
        for _ in range(2):
            try:
                return self._play([(call, answer)], 0, sweep=False, by_the_clock=False).calls
            except TRANSIENT_ERRORS:
                raise
            except Exception as error:
                log.exception("Could not save an answer for run %s", call.run_id)
                unsaved = Error.of("AnswerNotSaved", f"Stepwell could not save the app's answer: {error}")
                answer = replace(answer, reply=Failure(unsaved, retriable=False))
        return []  # its lease will expire

    def _play(self, answered: Sequence[Answered], capacity: int, sweep: bool, by_the_clock: bool = True) -> Round:
        claimed_until = time.time() + LEASE.total_seconds()
        with transaction.atomic():
            clock, catalog, answered = self._lock(answered)
            lost = []
            if sweep:
                self._queues.rediscover(catalog.functions)
            if sweep and time.monotonic() >= self._grace_until:
                lost = sql.run("take_expired_jobs", answered=[call.generation for call, _ in answered], lease=LEASE)
            resumed = self._holding.resumed(catalog) if by_the_clock else []
            has_released = self._holding.release(resumed, catalog, clock.database_time)
            has_held = by_the_clock and self._holding.hold(catalog)
            claims = self._plan_claims(catalog, capacity)
            claimed = sql.run("claim_jobs", queues=as_json(claims), lease=LEASE) if claims else []
            if claimed or lost:
                # Read again: their functions may have been registered since the first reading.
                now, revision = sql.run("read_clock")[0]
                clock, catalog = Clock(now, time.monotonic()), self._catalogs.at(revision)
            now = clock.database_time

            runs = gather_runs(answered, {run_id for run_id, _ in claimed + lost}, catalog)
            to_call = advance_runs(runs, answered, claimed, lost, catalog, now, self._policy, self.is_stopping)
            saved = save_runs(runs.values())
            self._queues.note(Head(job.function_id, job.state, job.rank) for job in saved.jobs)
            calls = _prepare_calls(clock, to_call, answered, keyring(), claimed_until)

            timers = self._queues.due(now)[:_TIMERS_PER_ROUND] if by_the_clock else []
            wake_gates = sweep or (by_the_clock and self._gates_wake_at is not None and self._gates_wake_at <= now)
            admission = Admission(catalog, now, self._gates_wake_at)
            moved = admission.admit(_lock_due(timers, catalog, now), saved.released_slots, wake_gates)
            self._queues.note(Head(*row) for row in moved)
            read = self._queues.current([*(Head(*claim[:3]) for claim in claims), *timers, *resumed])
            found = self._queues.find(read)
        self._queues.advance(read, found)
        self._gates_wake_at = admission.next_wake_at
        if has_held or has_released:
            return Round(calls, clock.read_at)
        return Round(calls, self._next_due(clock, bool(answered or claimed or lost or moved), bool(claims)))

    def _lock(self, answered: Sequence[Answered]) -> tuple[Clock, Catalog, list[Answered]]:
        """Leaves out the answers that are void: their run has ended, or another engine has taken their lease over."""
        run_ids = [call.run_id for call, _ in answered]
        now, revision, held, ended = sql.run("lock_leases", ids=run_ids)[0]
        clock, held, ended = Clock(now, time.monotonic()), set(held), set(ended)
        for call, _ in answered:
            if call.generation in ended:
                call.state = None  # loading it shows that it is over
        return clock, self._catalogs.at(revision), [item for item in answered if item[0].generation in held]

    def _plan_claims(self, catalog: Catalog, capacity: int) -> list[tuple[int, str, datetime, int]]:
        heads = self._queues.claimable() if capacity and not self.is_stopping else []
        most = -(-capacity // max(len(heads), 1))
        quotas = self._shares.quotas((catalog.functions[head.function_id], most) for head in heads)
        return [(*head, quota) for head, quota in zip(heads, quotas, strict=True) if quota][:capacity]

    def _next_due(self, clock: Clock, has_moved: bool, has_tried_to_claim: bool) -> float:
        """A round that moved nothing found what is due locked, or its queues at their shares until an answer comes."""
        times = [self._queues.next_timer(), self._gates_wake_at]
        if (has_moved or has_tried_to_claim) and self._queues.claimable():
            times.append(clock.database_time)
        if (first := min(filter(None, times), default=None)) is None:
            return math.inf
        seconds = (first - clock.database_time).total_seconds()
        return clock.read_at + (seconds if has_moved or seconds > 0 else _SECONDS_WHEN_LOCKED)


def _prepare_calls(
    clock: Clock, jobs: InHand, answered: Sequence[Answered], keys: Keyring, claimed_until: float = 0
) -> list[Call]:
    """A job that goes straight on from an answer keeps that call's lease."""
    held_until = {call.generation: call.lease.held_until for call, _ in answered}
    calls = []
    for run, job in jobs:
        lease = Lease(held_until.get(job.generation, claimed_until))
        calls.append(prepare_call(run, job, keys.signing_key(run.environment_id), clock, lease))
    return calls


def _lock_due(timers: list[Head], catalog: Catalog, now: datetime) -> list[DueJob]:
    if not timers:
        return []
    queues = as_json((*head, _TIMERS_PER_ROUND // len(timers)) for head in timers)
    paused = [head.function_id for head in timers if catalog.functions[head.function_id].is_paused]
    return [DueJob(*row) for row in sql.run("lock_due_jobs", queues=queues, paused=paused, now=now)]
