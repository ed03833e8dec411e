"""A chunk of history, and saving it whole."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
from django.db import connection, transaction
from msgspec.structs import astuple
from ulid import ULID

from db.statements import as_json
from engine.dispatch.state import Attempt
from engine.jobs import Job
from engine.lifecycle import NewWait, add_waits
from engine.routing.starts import Outcome
from engine.sql import sql
from events.models import Event
from runs.models import Source, Tick
from runs.usage import total_usage


class SampleEvent(msgspec.Struct):
    """A row of `events_event`."""

    id: str
    environment_id: int
    name: str
    received_at: datetime
    ts: int
    payload: str
    data: dict[str, Any]
    external_id: str | None
    duplicate: bool = False
    origin: str = Event.Origin.SAMPLE.value


class SampleRun(msgspec.Struct):
    """A row of `runs_run`."""

    id: str
    environment_id: int
    function_id: int
    event_id: str
    queued_at: datetime
    parent_id: str | None
    status: str = "queued"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    duration_ms: float | None = None
    active_ms: float | None = None
    output: str | None = None
    error: str | None = None
    error_type: str | None = None
    error_message: str | None = None
    failed_step: str | None = None
    failed_step_key: str | None = None
    cancel_reason: str | None = None
    cancel_event_id: str | None = None
    source: str = Source.ENGINE.value
    is_sample: bool = True


@dataclass
class Chunk:
    """It holds each of its runs with everything that the run refers to."""

    events: list[SampleEvent] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    runs: list[SampleRun] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    ticks: list[Tick] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    waits: list[NewWait] = field(default_factory=list)

    @transaction.atomic
    def save(self) -> None:
        _copy("events_event", self.events)
        _copy("runs_outcome", self.outcomes)
        _copy("runs_run", self.runs)
        _copy("runs_attempt", self.attempts)
        total_usage({attempt.run_id for attempt in self.attempts if attempt.has_tokens})
        Tick.objects.bulk_create(self.ticks, ignore_conflicts=True)
        sql.run("save_jobs", jobs=as_json(self.jobs))
        add_waits(self.waits)


def id_at(moment: datetime) -> str:
    return str(ULID(int(moment.timestamp() * 1000).to_bytes(6) + os.urandom(10)))


def _copy(table: str, rows: Sequence[msgspec.Struct]) -> None:
    if not rows:
        return
    columns = ", ".join(rows[0].__struct_fields__)
    with connection.wrap_database_errors, connection.connection.cursor() as cursor:
        types = [column.type_code for column in cursor.execute(f"SELECT {columns} FROM {table} LIMIT 0").description]
        with cursor.copy(f"COPY {table} ({columns}) FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(astuple(row))
