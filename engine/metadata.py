"""Keeps apps' metadata in the `attributes` of runs and attempts. The caller has locked the run."""

from typing import Any, NamedTuple

import msgspec
from django.db.models import QuerySet, Sum, TextField
from django.db.models.functions import Cast, Length

from engine.limits import MAX_METADATA_BYTES, MAX_METADATA_UPDATES, MAX_RUN_METADATA_BYTES
from engine.protocol.metadata import Update
from events import payloads
from runs.models import Attempt, Run
from runs.usage import SDK_METADATA, total_usage, usage_of

WARNINGS = "stepwell.warnings"


class InvalidMetadata(ValueError):
    pass


class Note(NamedTuple):
    """The metadata that came with an attempt's result."""

    step_key: str
    number: int
    sent: str  # JSON: a list of updates


def read_updates(sent: str) -> list[Update]:
    try:
        updates = payloads.decode(payloads.queryable(sent), list[Update])
    except payloads.InvalidJSON as error:
        raise InvalidMetadata(f"The metadata is {error}.") from None
    if len(updates) > MAX_METADATA_UPDATES:
        raise InvalidMetadata(f"A step or a request may carry {MAX_METADATA_UPDATES} updates of metadata at most.")
    if any(len(msgspec.json.encode(update.values)) > MAX_METADATA_BYTES for update in updates):
        raise InvalidMetadata(f"One update of metadata may be {MAX_METADATA_BYTES // 2**10} KiB at most.")
    return updates


def attach(run_id: str, attempt: tuple[str, int] | None, updates: list[Update]) -> None:
    """Updates go to the attempt, named by step key and number, if there is one and their scope is not the run."""
    run, attempts = Run.objects.filter(id=run_id), Attempt.objects.filter(run=run_id).exclude(kind=Attempt.Kind.SPAN)
    own = [update for update in updates if attempt and update.scope != "run"]
    changes = [(run, [update for update in updates if not attempt or update.scope == "run"])]
    if attempt:
        changes.append((attempts.filter(step_key=attempt[0], number=attempt[1]), own))  # type: ignore[arg-type]
    size = Sum(Length(Cast("attributes", TextField())), default=0)
    total = run.aggregate(size=size)["size"] + attempts.aggregate(size=size)["size"]
    results = []
    for row, its_updates in changes:
        if its_updates:
            before = _attributes(row)
            results.append((row, after := _updated(before, its_updates)))
            total += len(msgspec.json.encode(after)) - len(msgspec.json.encode(before))
    if total > MAX_RUN_METADATA_BYTES:
        raise InvalidMetadata(f"A run may have {MAX_RUN_METADATA_BYTES // 2**20} MiB of metadata at most.")
    for row, attributes in results:
        row.update(attributes=attributes)
        if row is not run and any(update.kind == SDK_METADATA for update in own):
            row.update(**usage_of(row.values_list("output", flat=True).get(), attributes)._asdict())
            total_usage([run_id])


def save_note(run_id: str, note: Note) -> None:
    """Bad metadata must not cost a step its result, so the run says what was left out."""
    try:
        attach(run_id, (note.step_key, note.number), read_updates(note.sent))
    except InvalidMetadata as error:
        warn(run_id, "metadata", f"Some was left out. {error}")


def warn(run_id: str, subject: str, message: str) -> None:
    run = Run.objects.filter(id=run_id)
    run.update(attributes=_updated(_attributes(run), [Update(WARNINGS, values={subject: message})]))


def _attributes(row: QuerySet[Any]) -> dict[str, Any]:
    return row.values_list("attributes", flat=True).get() or {}


def _updated(attributes: dict[str, Any], updates: list[Update]) -> dict[str, Any]:
    result = dict(attributes)
    for update in updates:
        result[update.kind] = update.applied_to(result.get(update.kind, {}))
    return result
