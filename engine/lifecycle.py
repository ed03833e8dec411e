"""The one way a run starts and the one way it ends, whoever asks: router, dispatcher or a person."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec

from db.statements import as_json
from engine.catalog import EngineFunction
from engine.sql import sql


class NewWait(msgspec.Struct):
    run_id: str
    step_key: str
    environment_id: int
    event_name: str
    condition: str | None
    since: datetime
    expires_at: datetime
    cancels: bool = False


class NewRun(msgspec.Struct, omit_defaults=True):
    id: str
    environment_id: int
    function_id: int
    event_id: str | None
    queued_at: datetime
    scheduled_at: datetime | None = None
    replay_of_id: str | None = None
    original_id: str | None = None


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


def start_runs(runs: Sequence[NewRun], functions: dict[int, EngineFunction]) -> None:
    if runs:
        sql.run("start_runs", runs=as_json(runs))
        add_waits([wait for run in runs for wait in _cancel_rules(run, functions[run.function_id])])


def add_waits(waits: Sequence[NewWait]) -> None:
    if waits:
        sql.run("add_waits", waits=as_json(waits))


def end_runs(endings: Sequence[Ending]) -> None:
    """The caller has locked the runs, in an earlier statement. One that has already ended is left as it is."""
    if endings:
        sql.run("end_runs", endings=as_json(endings), ids=[ending.id for ending in endings])


def _cancel_rules(run: NewRun, function: EngineFunction) -> list[NewWait]:
    # Just after the trigger, so that an event never cancels the run that it started.
    since = run.queued_at + timedelta(microseconds=1)
    return [
        NewWait(
            run.id, f"cancel:{place}", run.environment_id, rule.event, rule.condition, since, rule.deadline(since), True
        )
        for place, rule in enumerate(function.cancel_rules)
    ]
