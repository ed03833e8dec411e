"""Decides, for each function that listens to an event's name, whether the event starts it, and records why."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from db.fields import new_id
from db.statements import as_json
from engine.catalog import Catalog
from engine.expressions import ExpressionError, compile_expression
from engine.lifecycle import NewRun, start_runs
from engine.models import DedupeKey
from engine.protocol.registration import Trigger
from engine.sql import sql
from events import payloads
from events.store import StoredEvent

DEDUPE_WINDOW = timedelta(hours=24)


class Outcome(msgspec.Struct, omit_defaults=True):
    """A row of `runs_outcome`."""

    event_id: str
    function_id: int
    kind: str
    detail: str | None = None
    run_id: str | None = None


def trigger_functions(
    environment_id: int, arrivals: Sequence[tuple[StoredEvent, int | None]], catalog: Catalog
) -> list[NewRun]:
    """Each arrival is an event, with the one function that it invokes if it is an invocation."""
    judged: list[tuple[StoredEvent, Outcome]] = []
    for event, invoked in arrivals:
        if invoked:
            judged.append((event, Outcome(event.id, invoked, "started")))
            continue
        for function_id, triggers in catalog.listeners(environment_id, event.name).items():
            judged.append((event, Outcome(event.id, function_id, *judge(event, triggers))))
    if not judged:
        return []

    starting = [(event, outcome) for event, outcome in judged if outcome.kind == "started"]
    for _, outcome in starting:
        outcome.run_id = new_id()
    _mark_duplicates([(event, outcome) for event, outcome in starting if event.external_id])
    runs = [
        NewRun(outcome.run_id, environment_id, outcome.function_id, event.id, event.received_at, _delay_until(event))
        for event, outcome in starting
        if outcome.kind == "started" and outcome.run_id
    ]
    start_runs(runs, catalog.functions)
    sql.run("save_outcomes", outcomes=as_json(outcome for _, outcome in judged))
    return runs


def judge(event: StoredEvent, triggers: Sequence[Trigger]) -> tuple[str, str | None]:
    """The outcome's kind and detail. One trigger that matches is enough."""
    verdict: tuple[str, str | None] = ("filtered_out", None)
    for trigger in triggers:
        try:
            if not trigger.expression or compile_expression(trigger.expression).matches(event.value):
                return "started", None
            if verdict[0] == "filtered_out":
                verdict = "filtered_out", f"{trigger.expression} was false"
        except ExpressionError as error:
            verdict = "expression_error", payloads.storable(f"{trigger.expression}: {error}")
    return verdict


def _mark_duplicates(starting: Sequence[tuple[StoredEvent, Outcome]]) -> None:
    if not starting:
        return
    digests = [
        hashlib.blake2s(f"{outcome.function_id}:{event.external_id}".encode(), digest_size=16).hexdigest()
        for event, outcome in starting
    ]
    known, fresh = DedupeKey.objects.in_bulk(digests), {}
    for digest, (event, outcome) in zip(digests, starting, strict=True):
        key = known.get(digest)
        if key and key.expires_at > event.received_at:
            outcome.kind, outcome.run_id = "duplicate", key.run_id
            outcome.detail = "An event with the same id started this function less than 24 hours before."
        else:
            expires_at = event.received_at + DEDUPE_WINDOW
            known[digest] = fresh[digest] = DedupeKey(digest=digest, run_id=outcome.run_id, expires_at=expires_at)
    DedupeKey.objects.bulk_create(
        fresh.values(), update_conflicts=True, update_fields=["run", "expires_at"], unique_fields=["digest"]
    )


def _delay_until(event: StoredEvent) -> datetime | None:
    sent_for = datetime.fromtimestamp(event.ts / 1000, UTC)
    return sent_for if sent_for > event.received_at else None
