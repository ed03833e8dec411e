"""The one way a run starts and the one way it ends, whoever asks: router, dispatcher or a person."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Self

import msgspec

from db.statements import as_json
from engine.catalog import EngineFunction
from engine.expressions import holds
from engine.flow.keys import BadKey, priority_of
from engine.jobs import DISCOVERY, Job, State
from engine.protocol.errors import Error
from engine.sql import sql
from events.store import StoredEvent

# The step keys of the waits that keep a function's `timeouts`.
START_TIMEOUT, FINISH_TIMEOUT = "timeout:start", "timeout:finish"
_TIMEOUT_REASONS = {
    START_TIMEOUT: "It did not start within its function's start timeout.",
    FINISH_TIMEOUT: "It did not end within its function's finish timeout.",
}


class NewWait(msgspec.Struct):
    run_id: str
    step_key: str
    environment_id: int
    since: datetime
    expires_at: datetime
    event_name: str | None = None
    condition: str | None = None
    cancels: bool = False

    def accepts(self, event: StoredEvent, trigger: StoredEvent | None) -> bool:
        if event.name != self.event_name or not self.since <= event.received_at <= self.expires_at:
            return False
        return not self.condition or not trigger or holds(self.condition, trigger.value, event.value)


class WaitEnding(msgspec.Struct, omit_defaults=True):
    """With neither an event nor content, the step has timed out or its child run has ended."""

    run_id: str
    step_key: str
    event_id: str | None = None
    content: str | None = None


class RunRow(msgspec.Struct, omit_defaults=True):
    id: str
    environment_id: int
    function_id: int
    event_id: str
    queued_at: datetime
    scheduled_at: datetime | None = None
    more_event_ids: list[str] | None = None
    parent_id: str | None = None
    replay_of_id: str | None = None
    original_id: str | None = None
    is_edited: bool = False


class _FirstJob(msgspec.Struct, omit_defaults=True, gc=False):
    """All that sets one first job apart from another. Whole jobs would take PostgreSQL long to parse."""

    state: State
    rank: datetime | None = None  # both are null if they are when the run is due
    run_rank: datetime | None = None
    priority: int = 0
    rules: int = 0
    slots: list[int] | None = None
    throttle: int | None = None


class NewRun(msgspec.Struct):
    row: RunRow
    job: Job
    waits: list[NewWait]
    error: Error | None = None  # why it fails without being called

    @classmethod
    def of(cls, row: RunRow, function: EngineFunction, event: StoredEvent | None) -> Self:
        """Only a function that `has_keys` needs the event."""
        due_at, priority = row.scheduled_at or row.queued_at, priority_of(function.flow, event) if event else 0
        rank = due_at - timedelta(seconds=priority) if priority else due_at
        run = cls(row, Job(row.id, DISCOVERY, function.id, "call", "fresh", due_at, rank, rank, priority), [])
        try:
            if event and function.gates.fingerprint:
                function.gates.assign(run.job, event, is_first_call=True)
        except BadKey as bad_key:
            run.error = bad_key.error
        if row.scheduled_at or run.job.rules:
            run.job.state, run.job.rank = "timed", due_at
        for place, rule in enumerate(function.cancel_rules):
            # Just after the trigger, so that an event never cancels the run that it started.
            since, condition = row.queued_at + timedelta(microseconds=1), str(rule.condition or "") or None
            run._cancel_on(f"cancel:{place}", since, rule.deadline(since), rule.event, condition)
        if function.is_paused:
            run.job.hold()
        elif function.flow.timeouts and function.flow.timeouts.start:
            run._cancel_on(START_TIMEOUT, due_at, due_at + function.flow.timeouts.start, None, None)
        return run

    def _cancel_on(self, key: str, since: datetime, until: datetime, event: str | None, condition: str | None) -> None:
        self.waits.append(NewWait(self.row.id, key, self.row.environment_id, since, until, event, condition, True))


class Ending(msgspec.Struct, omit_defaults=True):
    id: str
    status: str
    output: str | None = None
    error: str | None = None
    error_type: str | None = None
    error_message: str | None = None
    failed_step: str | None = None
    failed_step_key: str | None = None
    cancel_reason: str | None = None
    cancel_event_id: str | None = None
    extra_active_ms: float | None = None  # a last call that no attempt records

    @classmethod
    def failed(cls, run_id: str, error: Error) -> Self:
        return cls(run_id, "failed", error=error.text, error_type=error.type, error_message=error.message)

    @classmethod
    def timed_out(cls, run_id: str, timeout: str) -> Self:
        return cls(run_id, "cancelled", cancel_reason=_TIMEOUT_REASONS[timeout])


def start_runs(runs: Sequence[NewRun]) -> None:
    if runs:
        sql.run("start_runs", runs=as_json([run.row for run in runs]), jobs=as_json([_brief(run.job) for run in runs]))
        add_waits([wait for run in runs for wait in run.waits])
        end_runs([Ending.failed(run.row.id, run.error) for run in runs if run.error])


def _brief(job: Job) -> _FirstJob:
    rank = None if job.rank == job.due_at else job.rank
    run_rank = None if job.run_rank == job.due_at else job.run_rank
    return _FirstJob(job.state, rank, run_rank, job.priority, job.rules, job.slots, job.throttle)


def add_waits(waits: Sequence[NewWait]) -> None:
    if waits:
        sql.run("add_waits", waits=as_json(waits))


def end_waits(endings: Sequence[WaitEnding]) -> None:
    """The caller has locked the runs. A step that no longer waits is left as it is."""
    if endings:
        sql.run("end_waits", waits=as_json(endings))


def end_runs(endings: Sequence[Ending]) -> None:
    """The caller has locked the runs, in an earlier statement. One that has already ended is left as it is."""
    if endings:
        sql.run("end_runs", endings=as_json(endings), ids=[ending.id for ending in endings])
