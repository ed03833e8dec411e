"""One round of the dispatcher: a single transaction that saves every answer in hand and claims due jobs."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from django.db import transaction

from access.keys import keyring
from db.errors import TRANSIENT_ERRORS
from engine.catalog import CatalogCache
from engine.dispatch.calls import Call, Clock, prepare_call
from engine.dispatch.decisions import Answer, Settlement, begin_call, end_pause, lose_call
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.state import Job, RunState
from engine.dispatch.storage import load_runs, save_runs
from engine.protocol.errors import Error
from engine.protocol.replies import Failure
from engine.sql import sql
from events.store import load_events

LEASE = timedelta(seconds=15)
_BEGINNING = datetime.min.replace(tzinfo=UTC)
# How long before its commit a job may have fallen due and still be found without a sweep.
_COMMIT_LAG = timedelta(milliseconds=250)

Answered = tuple[Call, Answer]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Round:
    calls: list[Call]
    next_due: float | None  # on this machine's monotonic clock: when a claim will next find something


class Rounds:
    def __init__(self, policy: RetryPolicy) -> None:
        self._policy = policy
        self._catalogs = CatalogCache()
        # Claims start here, so that they do not wade through the dead index entries of jobs long done.
        self._claim_from = _BEGINNING

    def play(self, answered: Sequence[Answered], capacity: int, sweep: bool) -> Round:
        """`capacity` is how many jobs to claim. A sweep also looks for late commits and expired leases."""
        try:
            return self._transact(answered, capacity, sweep)
        except Exception as error:
            for call, _ in answered:
                call.state = None  # it holds changes that were rolled back
            if isinstance(error, TRANSIENT_ERRORS) or not answered:
                raise
        calls = [call for item in answered for call in self._save_alone(*item)]
        return Round(calls, next_due=time.monotonic())

    def extend_leases(self, calls: Sequence[Call], by: timedelta = LEASE) -> None:
        if calls:
            sql.run("extend_leases", generations=[call.generation for call in calls], lease=by)

    def _save_alone(self, call: Call, answer: Answer) -> list[Call]:
        """After a batch has failed on its data: only the answer to blame is lost, and its run says so."""
        for _ in range(2):
            try:
                return self._transact([(call, answer)], 0, False).calls
            except TRANSIENT_ERRORS:
                raise
            except Exception as error:
                log.exception("Could not save an answer for run %s", call.run_id)
                unsaved = Error.of("AnswerNotSaved", f"Stepwell could not save the app's answer: {error}")
                answer = replace(answer, reply=Failure(unsaved, retriable=False))
        return []  # its lease will expire

    @transaction.atomic
    def _transact(self, answered: Sequence[Answered], capacity: int, sweep: bool) -> Round:
        now, revision, held = sql.run("lock_leases", ids=list({call.run_id for call, _ in answered}))[0]
        # A run that was cancelled, or a lease that another engine took over, makes the answer void.
        held = set(held)
        answered = [(call, answer) for call, answer in answered if call.generation in held]
        lost = (
            sql.run("take_expired_jobs", answered=[call.generation for call, _ in answered], lease=LEASE)
            if sweep
            else []
        )
        claimed, next_due_at = [], None
        if capacity:
            since = _BEGINNING if sweep else self._claim_from
            claimed = sql.run("claim_jobs", since=since, now=now, limit=capacity, lease=LEASE)
            is_full = len(claimed) == capacity
            self._claim_from = min(now - _COMMIT_LAG, max(row[2] for row in claimed) if is_full else now)
            next_due_at = now if is_full else sql.run("find_next_due", since=self._claim_from)[0][0]
        if claimed or lost:
            # Read again: their functions may have been registered since the first reading.
            now, revision = sql.run("read_clock")[0]
        clock = Clock(now, time.monotonic())

        catalog = self._catalogs.at(revision)
        runs = {call.run_id: call.state for call, _ in answered if call.state}
        for run in runs.values():
            run.function = catalog.functions[run.function.id]
        wanted = {call.run_id for call, _ in answered} | {row[0] for row in claimed + lost}
        runs |= load_runs(wanted - runs.keys(), catalog)

        to_call = self._decide(runs, answered, claimed, lost, now)
        due_times = [job.due_at for job in save_runs(runs.values())] + ([next_due_at] if next_due_at else [])
        if due_times:
            self._claim_from = min(self._claim_from, *due_times)
        keys = keyring()
        calls = [prepare_call(run, job, keys.signing_key(run.function.environment_id), clock) for run, job in to_call]
        return Round(calls, clock.read_at + (min(due_times) - now).total_seconds() if due_times else None)

    def _decide(
        self,
        runs: dict[str, RunState],
        answered: Sequence[Answered],
        claimed: Sequence[tuple[str, str, datetime]],
        lost: Sequence[tuple[str, str]],
        now: datetime,
    ) -> list[tuple[RunState, Job]]:
        def job_of(run_id: str, step_key: str, *_: object) -> tuple[RunState, Job]:
            return runs[run_id], runs[run_id].jobs[step_key]

        settled = [job_of(call.run_id, call.step_key) for call, _ in answered]
        for (run, job), (_, answer) in zip(settled, answered, strict=True):
            if not run.changes.ending:
                Settlement(run, job, answer, now, self._policy).apply()
        for run, job in (job_of(*row) for row in lost):
            if not run.changes.ending:
                lose_call(run, job, now)
        due = [job_of(*row) for row in claimed]
        events = load_events(job.event_id for _, job in due if job.event_id)
        for run, job in due:
            if job.action != "call" and not run.changes.ending:
                end_pause(run, job, events.get(job.event_id or ""), now)

        to_call = [
            (run, job)
            for run, job in settled + due
            if not run.changes.ending and job.state == "leased" and run.jobs.get(job.step_key) is job
        ]
        for run, job in to_call:
            begin_call(run, job, now)
        return to_call
