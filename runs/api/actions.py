"""What the JSON API can do to one run or function. These calls read their own bodies, to keep the text exact."""

from datetime import datetime
from types import SimpleNamespace
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw
from ninja import Router
from ninja.errors import HttpError

from access.api import OPERATOR
from access.audit import LONGEST_REASON, Actor
from access.rules import ScopedRequest
from events import payloads
from events.models import Event
from runs.actions import audited, resuming
from runs.actions.pausing import pause_function
from runs.api import schemas
from runs.api.parameters import json_body
from runs.api.routes import describe_run
from runs.lookups import named_function
from ui.periods import in_utc

router = Router(auth=OPERATOR)


class ActionBody(msgspec.Struct, forbid_unknown_fields=True):
    reason: Annotated[str, Meta(max_length=LONGEST_REASON)] = ""

    def __post_init__(self) -> None:
        for name, value in msgspec.structs.asdict(self).items():
            if isinstance(value, datetime):
                setattr(self, name, in_utc(value))


class _Replay(ActionBody):
    from_step: Annotated[str, Meta(min_length=1)] | None = None
    from_failed_step: bool = False
    payload: Raw = Raw()
    cancel_original: bool = False
    seen_at: Annotated[datetime, Meta(tz=True)] | None = None


class _Resume(ActionBody):
    held: Literal["run", "cancel"] = "run"


Body = TypeVar("Body", bound=ActionBody)


@router.post(
    "runs/{run_id}/replay",
    response=schemas.RunDetailOut,
    openapi_extra=json_body({"from_failed_step": True, "reason": "The mail server is back."}),
)
def replay(request: ScopedRequest, run_id: str) -> object:
    """Returns the new run.

    The body may have one of `from_step` (a step's id or name), `from_failed_step` and `payload`; with the last,
    `cancel_original`; a `reason`; and `seen_at`, a time after which another's replay refuses this one.
    """
    body, actor = read_body(request, _Replay)
    if sum(map(bool, (body.from_step, body.from_failed_step, body.payload))) > 1:
        raise HttpError(400, "Give only one of from_step, from_failed_step and payload.")
    if body.cancel_original and not body.payload:
        raise HttpError(400, "cancel_original goes with payload. To replay an open run as it is, cancel it first.")
    if body.payload:
        payload = payloads.exact(body.payload)
        new_run_id = audited.edit_and_run_again(actor, run_id, payload, body.seen_at, body.cancel_original)
    elif body.from_step:
        new_run_id = audited.rerun_from_step(actor, run_id, payloads.storable(body.from_step), body.seen_at)
    else:
        new_run_id = audited.replay_run(actor, run_id, body.seen_at, body.from_failed_step)
    return describe_run(request.environment, new_run_id)


@router.post(
    "runs/{run_id}/cancel", response=schemas.RunDetailOut, openapi_extra=json_body({"reason": "A test order."})
)
def cancel(request: ScopedRequest, run_id: str) -> object:
    audited.cancel_run(read_body(request, ActionBody)[1], run_id, "Cancelled through the JSON API.")
    return describe_run(request.environment, run_id)


@router.post(
    "functions/{path:function_id}/invoke", response=schemas.InvokedOut, openapi_extra=json_body({"order_id": 42})
)
def invoke(request: ScopedRequest, function_id: str, app: str = "") -> object:
    """The body is the payload. A source's own settings, such as `workflow_id` and `task_queue`, go in the query."""
    function, actor = named_function(request.environment, function_id, app), request.actor()
    payload, settings = payloads.to_text(request.body), request.GET.dict()
    return {"event_id": audited.invoke_function(actor, function, payload, Event.Origin.JSON_API, settings=settings)}


@router.post(
    "functions/{path:function_id}/pause",
    response=schemas.PauseOut,
    openapi_extra=json_body({"reason": "A bad deploy."}),
)
def pause(request: ScopedRequest, function_id: str, app: str = "") -> object:
    """Its runs that have not started wait as queued. One that is already paused is left as it is."""
    function = named_function(request.environment, function_id, app)
    pause_function(read_body(request, ActionBody)[1], function)
    return SimpleNamespace(function=function, bulk_action_id=None)


@router.post("functions/{path:function_id}/resume", response=schemas.PauseOut, openapi_extra=json_body({"held": "run"}))
def resume(request: ScopedRequest, function_id: str, app: str = "") -> object:
    """`held` says what becomes of its queued runs: `run` or `cancel`. The body may also have a `reason`."""
    function, (body, actor) = named_function(request.environment, function_id, app), read_body(request, _Resume)
    clearing = resuming.resume(actor, function, cancel_held=body.held == "cancel")
    return SimpleNamespace(function=function, bulk_action_id=clearing and clearing.id)


def read_body(request: ScopedRequest, shape: type[Body]) -> tuple[Body, Actor]:
    is_empty = not request.body.strip() or (request.content_type == "multipart/form-data" and not request.POST)
    body = shape() if is_empty else payloads.decode(payloads.to_text(request.body), shape)
    return body, request.actor(payloads.storable(body.reason).strip())
