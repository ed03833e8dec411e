"""Taking turns at a run, and knowing how it stood when the turn began."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

import msgspec

from db.statements import as_json
from sources.traces.sql import sql


class Arrival(NamedTuple):
    run_id: str
    external_id: str
    is_task: bool
    span_count: int


class Held(msgspec.Struct, gc=False):
    """A locked `Assembly`, with what matters of its run."""

    id: str
    environment_id: int
    source: str
    external_id: str
    is_task: bool
    span_count: int
    heard_at: datetime
    due_at: datetime | None
    function_id: int | None  # None if there is no run yet
    event_id: str | None
    has_root: bool
    is_settled: bool  # nothing more is expected, so it ends with whatever it has
    has_tokens: bool
    has_tasks: bool  # some spans of this trace are in tasks' runs


def hold(environment_id: int, source: str, arrivals: Collection[Arrival]) -> dict[str, Held]:
    """Counts the arriving spans in."""
    if not arrivals:
        return {}
    sql.run("lock_assemblies", environment_id=environment_id, source=str(source), arrivals=as_json(arrivals))
    return load([arrival.run_id for arrival in arrivals])


def load(run_ids: list[str]) -> dict[str, Held]:
    """In a statement after the one that locked them, so that it sees what the last holder wrote."""
    return {row[0]: Held(*row) for row in sql.run("load_assemblies", ids=as_json(run_ids))}


def set_due(times: Iterable[tuple[Held, datetime | None]]) -> None:
    if changed := [(held.id, due_at) for held, due_at in times if due_at != held.due_at]:
        sql.run("set_due", times=as_json(changed))
