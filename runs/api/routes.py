from types import SimpleNamespace
from typing import Any

from ninja import Query, Router

from access.api import OPERATOR, VIEWER
from access.models import Environment
from access.rules import ScopedRequest
from events import payloads
from events.actions import send_events
from events.filters import EventFilter
from events.models import Event
from events.parsing import parse_events
from runs.actions import cancel_runs, invoke_function, replay_runs
from runs.api import schemas
from runs.effects import effects_of
from runs.figures import function_figures
from runs.filters import FunctionFilter, RunFilter
from runs.lookups import get_event, named_function, one_run
from runs.steps import load_run
from runs.why import why_open
from ui.filters import RangeFilterSet
from ui.paging import PAGE_SIZE, keyset_page

router = Router(auth=VIEWER)

_LIMIT = Query(PAGE_SIZE, ge=1, le=1000)  # type: ignore[type-arg]


def _filters(filter_set: type[RangeFilterSet]) -> dict[str, Any]:
    """Describe the pages' own filters to OpenAPI, so that there is no second list of them."""
    parameters = [
        {"name": name, "in": "query", "description": one.extra["help_text"], "schema": {"type": "string"}}
        for name, one in filter_set.base_filters.items()
    ]
    return {"parameters": parameters}


def _json_body(example: dict[str, Any]) -> dict[str, Any]:
    """These calls read their own bodies, to keep the text exact."""
    return {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}, "example": example}}}}


@router.get("functions", response=schemas.FunctionList, openapi_extra=_filters(FunctionFilter))
def list_functions(request: ScopedRequest) -> object:
    filters = FunctionFilter(request.GET, request.environment)
    return {"items": function_figures(request.environment, filters.matches(), filters.range)}


@router.post(
    "functions/{path:function_id}/invoke",
    response=schemas.InvokedOut,
    auth=OPERATOR,
    openapi_extra=_json_body({"order_id": 42}),
)
def invoke(request: ScopedRequest, function_id: str, app: str = "") -> object:
    """The body is the payload that the function receives as `event.data`."""
    function = named_function(request.environment, function_id, app)
    return {"event_id": invoke_function(function, payloads.to_text(request.body), Event.Origin.JSON_API)}


@router.get("functions/{path:function_id}/ticks", response=schemas.TickList)
def list_ticks(
    request: ScopedRequest, function_id: str, app: str = "", cursor: str = "", limit: int = _LIMIT
) -> object:
    """Each time that its cron triggers were due, newest first."""
    return named_function(request.environment, function_id, app).ticks.page(cursor, limit)


@router.get("runs", response=schemas.RunList, openapi_extra=_filters(RunFilter))
def list_runs(request: ScopedRequest, cursor: str = "", limit: int = _LIMIT) -> object:
    runs = RunFilter(request.GET, request.environment).matches("cursor", "limit")
    return keyset_page(runs.for_table(), "queued_at", cursor, limit)


@router.get("runs/{run_id}", response=schemas.RunDetailOut)
def get_run(request: ScopedRequest, run_id: str) -> object:
    return describe_run(request.environment, run_id)


@router.post("runs/{run_id}/replay", response=schemas.RunDetailOut, auth=OPERATOR)
def replay(request: ScopedRequest, run_id: str) -> object:
    """Returns the new run."""
    return describe_run(request.environment, replay_runs(one_run(request.environment, run_id)).only())


@router.post("runs/{run_id}/cancel", response=schemas.RunDetailOut, auth=OPERATOR)
def cancel(request: ScopedRequest, run_id: str) -> object:
    cancel_runs(one_run(request.environment, run_id), "Cancelled through the JSON API.").only()
    return describe_run(request.environment, run_id)


@router.get("events", response=schemas.EventList, openapi_extra=_filters(EventFilter))
def list_events(request: ScopedRequest, cursor: str = "", limit: int = _LIMIT) -> object:
    events = EventFilter(request.GET, request.environment).matches("cursor", "limit")
    return keyset_page(events.for_table(), "received_at", cursor, limit)


@router.post(
    "events",
    response=schemas.SentOut,
    auth=OPERATOR,
    openapi_extra=_json_body({"name": "order/placed", "data": {"order_id": 42}}),
)
def send(request: ScopedRequest) -> object:
    """The body is one event or a list of them, as for the event API."""
    return {"ids": send_events(parse_events(request.body, request.environment.id, Event.Origin.JSON_API))}


@router.get("events/{event_id}", response=schemas.EventDetailOut)
def get_one_event(request: ScopedRequest, event_id: str) -> object:
    event = get_event(request.environment, event_id)
    return SimpleNamespace(**vars(event), webhook=event.webhook, effects=effects_of(event))


def describe_run(environment: Environment, run_id: str) -> object:
    run, steps = load_run(one_run(environment, run_id), with_payloads=True)
    replay_ids = list(run.replays.order_by("queued_at").values_list("id", flat=True))
    extras = {"function": run.function, "steps": steps, "why": why_open(run, steps), "replay_ids": replay_ids}
    return SimpleNamespace(**vars(run), **extras)
