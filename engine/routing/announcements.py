"""The events that follow the end of a run: `inngest/function.*`, and those that it deferred."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db.models import Exists, OuterRef
from msgspec import Raw

from db.fields import new_id
from engine.catalog import Catalog
from engine.invocations import correlation_id
from engine.routing.waits import load_shapes
from engine.sql import sql
from events import payloads
from events.models import Event, InboxItem
from events.store import NewEvent, StoredEvent, load_events, store_events
from runs.models import Run, Source, Status

FINISHED, FAILED, CANCELLED = NAMES = tuple(f"inngest/function.{word}" for word in ("finished", "failed", "cancelled"))
_NAME_BY_STATUS = {Status.FAILED.value: FAILED, Status.CANCELLED.value: CANCELLED}
_DEFERRED = "inngest/deferred.schedule"
_RUNS_AT_ONCE = 50  # each may bring megabytes of event and output


def announce(environment_id: int, run_ids: Sequence[str], awaited: Collection[str], catalog: Catalog) -> None:
    """Stores only the events that a trigger listens to, or whose name is in `awaited`."""
    heard = {name for name in NAMES if name in awaited or catalog.listeners(environment_id, name)}
    if heard:
        _store(environment_id, run_ids, heard, catalog)
    if deferred := [payload for (payload,) in sql.run("take_deferrals", ids=list(run_ids)) if payload]:
        store_events([NewEvent(new_id(), environment_id, _DEFERRED, Event.Origin.ENGINE, one) for one in deferred])


def announce_missed(environment_id: int, awaited: dict[str, datetime], catalog: Catalog) -> None:
    """For waits about to be armed: if one is the first to listen to its name, store the events that it would miss."""
    for name in awaited.keys() & NAMES:
        if not catalog.listeners(environment_id, name) and not load_shapes(environment_id, [name]):
            ended = Run.objects.filter(environment=environment_id, source=Source.ENGINE, ended_at__gte=awaited[name])
            routed = ended.exclude(Exists(InboxItem.objects.filter(ended_run_id=OuterRef("id"))))
            _store(environment_id, list(routed.values_list("id", flat=True)), {name}, catalog)


def _store(environment_id: int, run_ids: Sequence[str], heard: Collection[str], catalog: Catalog) -> None:
    statuses = [status for status in Status.values if FINISHED in heard or _NAME_BY_STATUS.get(status) in heard]
    for start in range(0, len(run_ids), _RUNS_AT_ONCE):
        runs = Run.objects.filter(id__in=run_ids[start : start + _RUNS_AT_ONCE], status__in=statuses)
        runs = runs.filter(is_sample=False)  # made-up runs must start none of the user's functions
        ended = list(runs.order_by("ended_at").only("function", "event", "more_event_ids", "status", "output", "error"))
        stored = load_events({event_id for run in ended for event_id in run.event_ids})
        events = []
        for run in ended:
            triggers = [stored[event_id] for event_id in run.event_ids]
            # A handler's own end is not announced, or handlers would trigger each other for ever.
            if triggers[0].name in (FINISHED, FAILED):
                continue
            payload = _payload(run, catalog.functions[run.function_id].slug, triggers)
            events += [
                NewEvent(new_id(), environment_id, name, Event.Origin.ENGINE, payload, external_id)
                for name, external_id in ((FINISHED, None), (_NAME_BY_STATUS.get(run.status, ""), run.id))
                if name in heard and name != triggers[0].name
            ]
        if events:
            store_events(events)


def _payload(run: Run, slug: str, triggers: list[StoredEvent]) -> str:
    events = [Raw(trigger.text) for trigger in triggers]
    data: dict[str, object] = {"function_id": slug, "run_id": run.id, "event": events[0], "events": events}
    if run.error:
        fields = payloads.decode(run.error, dict[str, Raw])
        data["error"] = {**fields, "error": fields["message"]}
    if result := run.error or run.output:
        data["result"] = Raw(result)
    if caller := correlation_id(triggers[0]):
        data["correlation_id"] = caller
    return payloads.encode({**data, "_inngest": {"status": run.status.capitalize()}})
