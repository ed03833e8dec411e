"""The JSON API's events."""

from datetime import datetime, timedelta
from types import SimpleNamespace

from ninja import Field, Router, Schema

from access.api import OPERATOR, VIEWER
from access.rules import ScopedRequest
from events.actions import send_as
from events.filters import EventFilter
from events.models import Event
from events.parsing import parse_events
from runs.api.parameters import LIMIT, describe_filters, json_body
from runs.api.schemas import DiagnosisOut, Exact, RunOut
from runs.events.effects import effects_of
from runs.events.volumes import VolumeFilter, Volumes, volumes_by_name
from runs.lookups import get_event
from runs.why.repeats import why_event_repeated
from ui.paging import keyset_page
from ui.schemas import Listed

router = Router(auth=VIEWER)


class EventOut(Schema):
    event_id: str = Field(alias="id")
    event_name: str = Field(alias="name")
    created_at: datetime = Field(alias="received_at")
    origin: str
    webhook: str | None = Field(None, alias="webhook.label", description="The label of the webhook that it came from.")
    duplicate: bool


class OutcomeOut(Schema):
    app_id: str = Field(alias="function.app.name")
    function_id: str = Field(alias="function.key")
    outcome: str = Field(alias="kind")
    run_id: str | None
    detail: str | None


class ResumedOut(Schema):
    run_id: str
    step_name: str = Field(alias="name")


class EventDetailOut(EventOut):
    external_id: str | None = Field(description="The `id` that the sender gave.")
    ts: int
    data: Exact = Field(alias="payload")
    routed: bool = Field(alias="effects.is_routed", description="False while `outcomes` is not yet known.")
    routing_error: str | None = Field(alias="effects.routing_error")
    duplicate_of: str | None = Field(alias="effects.original_event_id", description="The event that it repeats.")
    outcomes: list[OutcomeOut] = Field(alias="effects.outcomes")
    runs: list[RunOut] = Field(alias="effects.runs")
    resumed: list[ResumedOut] = Field(alias="effects.resumed", description="The waits that it ended; 200 at most.")
    cancelled: list[RunOut] = Field(alias="effects.cancelled", description="The runs that it cancelled; 200 at most.")
    diagnoses: list[DiagnosisOut] = Field(description="Why a function that it started ran twice.")


class ListenerOut(Schema):
    app_id: str = Field(alias="app.name")
    function_id: str = Field(alias="key")


class VolumeOut(Schema):
    event_name: str = Field(alias="name")
    volume: int
    counts: list[int] = Field(description="The volume in each period, oldest first.")
    functions: list[ListenerOut] = Field(description="Those that have the name as a trigger now.")


class VolumeList(Schema):
    items: list[VolumeOut] = Field(alias="page.items")
    next: str | None = Field(alias="page.next")
    since: datetime = Field(alias="window.since", description="The range that was counted, widened to whole periods.")
    until: datetime | None = Field(alias="window.until")
    period_ms: int

    @staticmethod
    def resolve_period_ms(volumes: Volumes) -> int:
        return volumes.window.width // timedelta(milliseconds=1)


class SentOut(Schema):
    ids: list[str]


@router.get("events", response=Listed[EventOut], openapi_extra=describe_filters(EventFilter))
def list_events(request: ScopedRequest, cursor: str = "", limit: int = LIMIT) -> object:
    events = EventFilter(request.GET, request.environment).matches("cursor", "limit")
    return keyset_page(events.for_table(), "received_at", cursor, limit)


@router.post(
    "events",
    response=SentOut,
    auth=OPERATOR,
    openapi_extra=json_body({"name": "order/placed", "data": {"order_id": 42}}),
)
def send(request: ScopedRequest) -> object:
    """The body is one event or a list of them, as for the event API."""
    events = parse_events(request.body, request.environment.id, Event.Origin.JSON_API)
    return {"ids": send_as(request.actor(), events)}


@router.get("events/names", response=VolumeList, openapi_extra=describe_filters(VolumeFilter))
def list_volumes(request: ScopedRequest, cursor: str = "", limit: int = LIMIT) -> object:
    """Volume per name, busiest first."""
    filters = VolumeFilter(request.GET, request.environment)
    filters.matches("cursor", "limit")
    return volumes_by_name(filters, cursor, limit)


@router.get("events/{event_id}", response=EventDetailOut)
def get_one_event(request: ScopedRequest, event_id: str) -> object:
    event = get_event(request.environment, event_id)
    effects = effects_of(event)
    diagnoses = why_event_repeated(request.environment, effects.runs)
    return SimpleNamespace(**vars(event), webhook=event.webhook, effects=effects, diagnoses=diagnoses)
