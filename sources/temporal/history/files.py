"""A history that Temporal's CLI, UI, HTTP API or one of its SDKs saved as JSON."""

import re
from hashlib import blake2b
from pathlib import PurePath
from typing import Any
from uuid import UUID

from google.protobuf import json_format
from temporalio.api.enums.v1 import EventType
from temporalio.api.history.v1 import History, HistoryEvent

from events import payloads
from sources.problems import Unreadable, at
from sources.temporal.history.events import is_reset, moment
from sources.temporal.history.mapping import Workflow
from sources.temporal.history.spellings import canonical
from sources.temporal.history.storing import store_workflows
from sources.temporal.ids import run_id_of
from ui.periods import EARLIEST, LATEST

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONGEST_CAUSE = 300


def read_history(document: Any, file_name: str) -> Workflow:
    """From parsed JSON, in any wrapper and order. It touches no database, and raises `Unreadable`."""
    for wrapper in ("history", "events"):
        document = document.get(wrapper, document) if isinstance(document, dict) else document
    if not isinstance(document, list) or not document:
        raise Unreadable("A Temporal history must hold a list of events.")
    events: dict[int, HistoryEvent] = {}
    for place, item in enumerate(document, 1):
        with at(f"event {place}"):
            event = _event(item)
            if events.setdefault(event.event_id, event) != event:
                raise Unreadable(f"Another event has the id {event.event_id}. A file holds one history.")
    history = History(events=[events[event_id] for event_id in sorted(events)])
    workflow = Workflow("", _run_id(history), history, is_from_file=True)
    stem = PurePath(payloads.storable(file_name).removesuffix(".gz")).stem
    return workflow._replace(workflow_id=workflow.start.workflow_id or stem)


def store_history(environment_id: int, workflow: Workflow) -> str:
    """Returns its run's id. A run that a namespace gave, or that has ended, stays as it is."""
    store_workflows(environment_id, None, [workflow])
    return run_id_of(environment_id, workflow.temporal_run_id)


def _event(item: Any) -> HistoryEvent:
    try:
        event = json_format.ParseDict(canonical(item, HistoryEvent.DESCRIPTOR), HistoryEvent())
    except json_format.ParseError as error:
        raise Unreadable(re.sub(r"Failed to parse \w+ field: ", "", str(error))[:_LONGEST_CAUSE].rstrip(".")) from None
    except RecursionError:
        raise Unreadable("It is nested too deeply.") from None
    if event.event_id < 1 or not event.HasField("event_time"):
        raise Unreadable("An event needs an eventId and an eventTime.")
    if not EARLIEST <= moment(event.event_time) <= LATEST:
        raise Unreadable(f"Its eventTime is not between the years {EARLIEST.year} and {LATEST.year}.")
    if not event.WhichOneof("attributes") and event.event_type in EventType.values():
        # Some writers leave out attributes that are all defaults.
        field = f"{EventType.Name(event.event_type).removeprefix('EVENT_TYPE_').lower()}_event_attributes"
        if field in HistoryEvent.DESCRIPTOR.fields_by_name:
            getattr(event, field).SetInParent()
    return event


def _run_id(history: History) -> str:
    """After a reset, the first event still names the old run. One that was made up by hand could name any run."""
    resets = (event.workflow_task_failed_event_attributes for event in reversed(history.events) if is_reset(event))
    original = history.events[0].workflow_execution_started_event_attributes.original_execution_run_id
    run_id = next((reset.new_run_id for reset in resets), original)
    if _UUID.fullmatch(run_id):
        return run_id
    return str(UUID(bytes=blake2b(history.SerializeToString(deterministic=True), digest_size=16).digest()))
