"""One round of the dispatcher: a single transaction that saves every answer in hand and claims due jobs."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from msgspec.structs import replace

from access.keys import keyring
from db.errors import TRANSIENT_ERRORS
from db.statements import as_json
from engine.catalog import Catalog, CatalogCache
from engine.dispatch import decisions
from engine.dispatch.calls import WITHHELD, Call, Clock, prepare_call
from engine.dispatch.holding import Holding
from engine.dispatch.leases import LEASE, Lease
from engine.dispatch.queues import Head, Queues
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.settlement import Answer, Settlement
from engine.dispatch.shares import Shares
from engine.dispatch.state import RunState
from engine.dispatch.storage import load_children, load_runs, save_runs
from engine.flow.admission import Admission, DueJob
from engine.jobs import Job
from engine.lifecycle import Ending
from engine.names import take_names
from engine.protocol.errors import Error
from engine.protocol.replies import Failure
from engine.sql import sql
from events.store import load_events

_TIMERS_PER_ROUND = 1_000
_SECONDS_WHEN_LOCKED = 0.005  # a job that is due but locked is looked at again shortly, not in a spin
# While the database was away no engine could renew a lease. Those that are alive get this long to come back too.
_SECONDS_OF_GRACE = 8

Answered = tuple[Call, Answer]
InHand = list[tuple[RunState, Job]]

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
            for call, _ in answered:
                call.state = None  # it holds changes that were rolled back
            if isinstance(error, TRANSIENT_ERRORS) or not answered:
                raise
            played = Round([call for item in answered for call in self._save_alone(*item)], time.monotonic())
        self._shares.remove(call for call, _ in answered)
        self._shares.add(played.calls)
        return played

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
        held_until = {call.generation: call.lease.held_until for call, _ in answered}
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

            runs = {call.run_id: call.state for call, _ in answered if call.state}
            for run in runs.values():
                run.function = catalog.functions[run.function_id]
            wanted = {call.run_id for call, _ in answered} | {row[0] for row in claimed + lost}
            runs |= load_runs(wanted - runs.keys(), catalog)
            to_call = self._decide(runs, answered, claimed, lost, catalog, now)
            saved = save_runs(runs.values())
            self._queues.note(Head(job.function_id, job.state, job.rank) for job in saved.jobs)
            keys, calls = keyring(), []
            for run, job in to_call:
                lease = Lease(held_until.get(job.generation, claimed_until))
                calls.append(prepare_call(run, job, keys.signing_key(run.environment_id), clock, lease))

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
        now, revision, held, ended = sql.run("lock_leases", ids=list({call.run_id for call, _ in answered}))[0]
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

    def _decide(
        self,
        runs: dict[str, RunState],
        answered: Sequence[Answered],
        claimed: Sequence[tuple[str, str]],
        lost: Sequence[tuple[str, str]],
        catalog: Catalog,
        now: datetime,
    ) -> InHand:
        """Returns the jobs whose calls are to be made."""

        def in_hand(keys: Sequence[tuple[str, str]]) -> InHand:
            return [(runs[run_id], runs[run_id].jobs[step_key]) for run_id, step_key in keys]

        settled = in_hand([(call.run_id, call.step_key) for call, _ in answered])
        expired, due = in_hand(lost), in_hand(claimed)
        for (run, job), (_, answer) in zip(settled, answered, strict=True):
            if not run.is_over and answer.reply is not WITHHELD:
                Settlement(run, job, answer, now, self._policy, catalog).apply()
        for run, job in expired:
            _decide_alone(decisions.lose_call, run, job, now)
        for claim in take_names([claim for run in runs.values() if not run.is_over for claim in run.changes.signals]):
            decisions.refuse_signal(runs[claim.run_id], claim.step_key, now)
        _end_pauses([(run, job) for run, job in due if job.action == "pause" and not run.is_over], now)

        for run, job in filter(_is_to_be_called, settled + due):
            _decide_alone(decisions.put_back if self.is_stopping else decisions.clear_to_call, run, job, now)
        for run, job in filter(_is_to_be_called, settled + due):
            _decide_alone(decisions.begin_call, run, job, now)
        for run, job in settled + expired + due:
            if job.holds_slots and run.is_over:
                run.drop_job(job)
        return list(filter(_is_to_be_called, settled + due))


def _lock_due(timers: list[Head], catalog: Catalog, now: datetime) -> list[DueJob]:
    if not timers:
        return []
    queues = as_json((*head, _TIMERS_PER_ROUND // len(timers)) for head in timers)
    paused = [head.function_id for head in timers if catalog.functions[head.function_id].is_paused]
    return [DueJob(*row) for row in sql.run("lock_due_jobs", queues=queues, paused=paused, now=now)]


def _decide_alone(decide: Callable[..., None], run: RunState, *arguments: object) -> None:
    """A fault here would recur at every claim, so it fails its own run and not the round."""
    try:
        if not run.is_over:
            decide(run, *arguments)
    except Exception as error:
        log.exception("Could not move run %s on", run.id)
        run.changes.ending = Ending.failed(run.id, Error.of("EngineError", f"Stepwell could not go on: {error!r}"))


def _is_to_be_called(in_hand: tuple[RunState, Job]) -> bool:
    run, job = in_hand
    return job.state == "leased" and run.jobs.get(job.step_key) is job and not run.is_over


def _end_pauses(pauses: InHand, now: datetime) -> None:
    child_ids = [run.steps[job.step_key].child_run_id for run, job in pauses]
    children = load_children([child_id for child_id in child_ids if child_id])
    events = load_events(job.event_id for _, job in pauses if job.event_id)
    for (run, job), child_id in zip(pauses, child_ids, strict=True):
        _decide_alone(decisions.end_pause, run, job, events.get(job.event_id or ""), children.get(child_id or ""), now)
