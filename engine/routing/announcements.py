"""The `inngest/function.*` events that follow the end of a run."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime

from django.db.models import Exists, OuterRef
from msgspec import Raw

from db.fields import new_id
from engine.catalog import Catalog
from engine.routing.waits import load_shapes
from events import payloads
from events.models import Event, InboxItem
from events.store import NewEvent, StoredEvent, load_events, store_events
from runs.models import Run, Source, Status

FINISHED, FAILED, CANCELLED = NAMES = tuple(f"inngest/function.{word}" for word in ("finished", "failed", "cancelled"))
_NAME_BY_STATUS = {Status.FAILED.value: FAILED, Status.CANCELLED.value: CANCELLED}
_RUNS_AT_ONCE = 50  # each may bring megabytes of event and output


def announce(environment_id: int, run_ids: Sequence[str], awaited: Collection[str], catalog: Catalog) -> None:
    """Stores only the events that a trigger listens to, or whose name is in `awaited`."""
    heard = {name for name in NAMES if name in awaited or catalog.listeners(environment_id, name)}
    if heard:
        _store(environment_id, run_ids, heard, catalog)


def announce_missed(environment_id: int, awaited: dict[str, datetime], get_catalog: Callable[[], Catalog]) -> None:
    """For waits about to be armed: if one is the first to listen to its name, store the events that it would miss."""
    for name in awaited.keys() & NAMES:
        catalog = get_catalog()
        if not catalog.listeners(environment_id, name) and not load_shapes(environment_id, [name]):
            ended = Run.objects.filter(environment=environment_id, source=Source.ENGINE, ended_at__gte=awaited[name])
            routed = ended.exclude(Exists(InboxItem.objects.filter(ended_run_id=OuterRef("id"))))
            _store(environment_id, list(routed.values_list("id", flat=True)), {name}, catalog)


def _store(environment_id: int, run_ids: Sequence[str], heard: Collection[str], catalog: Catalog) -> None:
    statuses = [status for status in Status.values if FINISHED in heard or _NAME_BY_STATUS.get(status) in heard]
    for start in range(0, len(run_ids), _RUNS_AT_ONCE):
        runs = Run.objects.filter(id__in=run_ids[start : start + _RUNS_AT_ONCE], status__in=statuses)
        ended = list(runs.order_by("ended_at").values_list("id", "function", "event", "status", "output", "error"))
        triggers = load_events({row[2] for row in ended})
        events = []
        for run_id, function_id, event_id, status, output, error in ended:
            # A handler's own end is not announced, or handlers would trigger each other for ever.
            if triggers[event_id].name in (FINISHED, FAILED):
                continue
            payload = _payload(run_id, catalog.functions[function_id].slug, triggers[event_id], status, output, error)
            events += [
                NewEvent(new_id(), environment_id, name, Event.Origin.ENGINE, payload, external_id)
                for name, external_id in ((FINISHED, None), (_NAME_BY_STATUS.get(status, ""), run_id))
                if name in heard
            ]
        if events:
            store_events(events)


def _payload(run_id: str, slug: str, trigger: StoredEvent, status: str, output: str | None, error: str | None) -> str:
    event = Raw(trigger.text)
    data: dict[str, object] = {"function_id": slug, "run_id": run_id, "event": event, "events": [event]}
    if error:
        fields = payloads.decode(error, dict[str, Raw])
        data["error"] = {**fields, "error": fields["message"]}
    if result := error or output:
        data["result"] = Raw(result)
    return payloads.encode({**data, "_inngest": {"status": status.capitalize()}})
