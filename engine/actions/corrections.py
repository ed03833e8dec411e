"""Runs a function again with a payload that a person has corrected. The new event is never routed."""

import json

import msgspec
from msgspec import Raw

from db.fields import new_id
from db.statements import as_json
from engine.actions.replays import EVENT_GONE, start_replays
from engine.catalog import Catalog
from engine.routing.starts import FOR_ANOTHER, Outcome
from engine.sql import sql
from events import payloads
from events.models import Event
from events.parsing import read_payload
from events.store import EventRefused, NewEvent, StoredEvent, load_events, store_events
from runs.control import Refused, Replay, Target

_ENGINE_KEY = "_inngest"


def start_corrected(run: Target, text: str) -> str:
    """The new run's id. The caller has locked the run, and rolls back if this raises."""
    ids = [run.event_id or "", *(run.more_event_ids or ())]
    stored, catalog = load_events(ids), Catalog(sql.run("read_clock")[0][1])
    if stored.keys() != set(ids):
        raise Refused(EVENT_GONE)
    environment_id = catalog.functions[run.function_id].environment_id
    corrections = _read_batch(text, len(ids)) if run.more_event_ids else [read_payload(text)]
    events = [
        _corrected(stored[event_id], data, environment_id)
        for event_id, data in zip(ids, corrections, strict=True)
        if data is not None
    ]
    store_events(events)
    first, *more = (event.id for event in events)
    replay = Replay(run._replace(event_id=first, more_event_ids=more or None), is_edited=True)
    if isinstance(run_id := start_replays([replay])[run.id], Refused):
        raise run_id
    outcomes = [Outcome(event.id, run.function_id, "batched" if more else "started", run_id=run_id) for event in events]
    outcomes += [
        Outcome(event.id, function_id, "filtered_out", FOR_ANOTHER)
        for event in events
        for function_id in catalog.listeners(environment_id, event.name).keys() - {run.function_id}
    ]
    sql.run("save_outcomes", outcomes=as_json(outcomes))
    return run_id


def _read_batch(text: str, size: int) -> list[Raw | None]:
    """A payload for each event of the batch, by its place, or None for one that is to be left out."""
    try:
        whole = payloads.decode(text, Raw)
    except payloads.InvalidJSON as error:
        raise EventRefused(f"The payload is {error}.") from None
    items = msgspec.json.decode(whole, type=list[Raw]) if bytes(whole).startswith(b"[") else []
    if len(items) != size:
        raise EventRefused(f"This run had a batch, so give a list of {size:,} payloads. Write null to leave one out.")
    if all(item == payloads.NULL for item in items):
        raise EventRefused("Keep at least one of the batch's events.")
    corrections = []
    for number, item in enumerate(items, 1):
        try:
            corrections.append(None if item == payloads.NULL else read_payload(payloads.exact(item)))
        except EventRefused as error:
            raise type(error)(f"Event {number} of {size}: {error}") from None
    return corrections


def _corrected(original: StoredEvent, data: Raw, environment_id: int) -> NewEvent:
    """Without the sender's id, which names the original."""
    payload = payloads.exact(data)
    # The engine trusts what it finds under its own key, so that stays as it was.
    own = original.value["data"].get(_ENGINE_KEY, ...)
    if json.loads(payload).get(_ENGINE_KEY, ...) != own:
        fields: dict[str, object] = dict(msgspec.json.decode(data, type=dict[str, Raw]))
        fields.pop(_ENGINE_KEY, None)
        payload = payloads.encode(fields if own is ... else {**fields, _ENGINE_KEY: own})
    return NewEvent(new_id(), environment_id, original.name, Event.Origin.EDIT, payload, extras=original.extras)
