"""Writes runs of any source in Stepwell's own JSON, one to a line. A very long run takes several."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec
from django.db.models import F, Min, Window
from django.db.models.functions import Coalesce
from more_itertools import chunked
from msgspec import Raw
from msgspec.structs import asdict, replace

from db.arrays import AnyOf, text_array
from db.queries import snapshot
from events.models import Event
from runs.models import Attempt, Function, Run, RunQuerySet, Source
from sources.files.spool import Spool
from sources.native import format
from sources.native.format import ABSENT, wrap
from sources.native.loading import load_rows
from sources.rows import AttemptRow, EventRow, ExecutionRow, RunRow, summarise_error
from sources.temporal.transfer import export_histories

Events = Mapping[str | None, format.Event]

_RUNS_AT_ONCE = 100
_STEP_BYTES_A_LINE = 4 * 2**20
_ONLY_IN_THE_FIRST_LINE: dict[str, Any] = {
    **dict.fromkeys(("event", "events", "cancel_event", "error_type", "error_message")),
    **dict.fromkeys(("output", "error", "metadata", "history"), ABSENT),
}


def export_runs(runs: RunQuerySet) -> Iterator[tuple[int, bytes]]:
    """Each line, oldest run first, with the count of runs so far."""
    with Spool[str]() as chosen:
        chosen.extend(runs.order_by("queued_at", "id").values_list("id", flat=True).iterator())
        count = 0
        for batch in chunked(chosen, _RUNS_AT_ONCE):
            # A slow reader must not keep a snapshot open, since that slows the engine's queues.
            with Spool[tuple[bool, bytes]]() as lines:
                with snapshot():
                    lines.extend(_lines_of(batch))
                for is_first, line in lines:
                    yield (count := count + is_first), line


def _lines_of(run_ids: list[str]) -> Iterator[tuple[bool, bytes]]:
    runs = list(load_rows(RunRow, Run.objects.among(run_ids).order_by("queued_at", "id")))
    attempts = Attempt.objects.filter(AnyOf(F("run"), text_array(run_ids)))
    event_ids = {one for run in runs for one in (run.event_id, run.cancel_event_id, *(run.more_event_ids or ()))}
    event_ids.update(attempts.exclude(event=None).values_list("event", flat=True))
    stored = Event.objects.filter(AnyOf(F("id"), text_array(filter(None, event_ids))))
    events: Events = {row.id: _event(row) for row in load_rows(EventRow, stored)}
    functions = Function.objects.select_related("app").defer("config").in_bulk({run.function_id for run in runs})
    histories = export_histories(run_ids)

    began_at = Window(Min(Coalesce("queued_at", "started_at")), partition_by=["run", "step_key"])
    in_order = attempts.order_by("run__queued_at", "run_id", began_at.asc(nulls_first=True), "step_key", "number")
    by_run = groupby(load_rows(AttemptRow, in_order), attrgetter("run_id"))
    upcoming = next(by_run, None)
    for row in runs:
        run = _run(row, functions[row.function_id], events, histories.get(row.id))
        if upcoming and upcoming[0] == row.id:
            steps = (_step(list(own), events) for _, own in groupby(upcoming[1], attrgetter("step_key")))
            yield from _lines(run, steps)
            upcoming = next(by_run, None)
        else:
            yield True, _line(run)


def _lines(run: format.Run, steps: Iterable[format.Step]) -> Iterator[tuple[bool, bytes]]:
    written: list[Any] = []
    size, is_first = 0, True
    for step in steps:
        if size >= _STEP_BYTES_A_LINE:
            yield is_first, _line(replace(run, steps=written))
            run, written, size, is_first = replace(run, **_ONLY_IN_THE_FIRST_LINE), [], 0, False
        written.append(Raw(msgspec.json.encode(step)))
        size += len(written[-1])
    yield is_first, _line(replace(run, steps=written))


def _line(run: format.Run) -> bytes:
    return msgspec.json.encode(run) + b"\n"


def _run(row: RunRow, function: Function, events: Events, history: str | None) -> format.Run:
    batch = [events[one] for one in (row.event_id, *(row.more_event_ids or ())) if one in events]
    return format.Run(
        stepwell=format.VERSION,
        id=row.id,
        source=row.copied_from or row.source,
        app=function.app.name.removesuffix(format.TEMPORAL_COPY if row.copied_from == Source.TEMPORAL else ""),
        function=function.key,
        function_name=function.name if function.name and function.name != function.key else None,
        queued_at=row.queued_at,
        scheduled_at=row.scheduled_at,
        active_ms=row.active_ms,
        external_id=row.external_id,
        external_status=row.external_status,
        parent=row.parent_id,
        replay_of=row.replay_of_id,
        original=row.original_id,
        failed_step=row.failed_step,
        failed_step_id=row.failed_step_key or None,
        cancel_reason=row.cancel_reason,
        incomplete=row.incomplete or None,
        edited=row.is_edited or None,
        sample=row.is_sample or None,
        event=batch[0] if len(batch) == 1 else None,
        events=batch if len(batch) > 1 else None,
        cancel_event=events.get(row.cancel_event_id),
        history=wrap(history),
        **_outcome(row),
    )


def _step(rows: list[AttemptRow], events: Events) -> format.Step:
    last = rows[-1]
    own: dict[str, Any] = {"id": last.step_key, "name": last.name, "kind": last.kind, "parent": last.parent_key}
    if len(rows) == 1:
        return format.Step(**asdict(_attempt(last, last, 1, events)) | own)
    return format.Step(attempts=[_attempt(row, last, place, events) for place, row in enumerate(rows, 1)], **own)


def _attempt(row: AttemptRow, last: AttemptRow, place: int, events: Events) -> format.Attempt:
    return format.Attempt(
        name=None if row.name == last.name else row.name,
        kind=None if row.kind == last.kind else row.kind,
        parent=None if row.parent_key == last.parent_key else row.parent_key or "",
        number=None if row.number == place else row.number,
        queued_at=row.queued_at,
        wake_at=row.wake_at,
        input=wrap(row.input),
        model=row.model,
        input_tokens=row.input_tokens,
        output_tokens=row.output_tokens,
        reply_id=row.reply_id,
        event=events.get(row.event_id),
        child_run=row.child_run_id,
        kept_from=row.kept_from_id,
        position=row.position,
        follows=row.follows,
        bare=row.is_bare,
        **_outcome(row),
    )


def _outcome(row: ExecutionRow) -> dict[str, Any]:
    error_type, error_message = summarise_error(row.error)
    metadata = msgspec.json.format(str(row.attributes, "utf-8"), indent=-1) if isinstance(row.attributes, Raw) else None
    return {
        "status": row.status,
        "started_at": row.started_at,
        "ended_at": row.ended_at,
        "duration_ms": row.duration_ms,
        "output": wrap(row.output),
        "error": wrap(row.error),
        "error_type": None if row.error_type == error_type else row.error_type,
        "error_message": None if row.error_message == error_message else row.error_message,
        "metadata": wrap(metadata),
    }


def _event(row: EventRow) -> format.Event:
    return format.Event(
        id=row.id,
        name=row.name,
        received_at=row.received_at,
        ts=row.ts,
        external_id=row.external_id,
        duplicate=row.duplicate or None,
        data=wrap(row.payload),
        extras=wrap(row.extras),
    )
