"""Temporal's own actions on a run, and its raw history. The other actions are those of any run."""

from datetime import datetime
from typing import Annotated

from django.http import HttpResponse
from msgspec import Meta, Raw
from ninja import Field, Router, Schema

from access.api import OPERATOR, VIEWER
from access.rules import ScopedRequest
from events import payloads
from runs.api import schemas
from runs.api.actions import ActionBody, read_body
from runs.api.parameters import json_body
from runs.api.routes import describe_run
from runs.lookups import one_run
from sources.temporal.control import audited
from sources.temporal.models import TaskQueue
from sources.temporal.pages.history import history_file
from ui.schemas import Listed

router = Router(auth=OPERATOR)


class _Query(ActionBody):
    name: str = ""
    args: Raw = Raw(b"[]")


class _Signal(_Query):
    request_id: Annotated[str, Meta(max_length=200)] = ""


class AnswerOut(Schema):
    result: schemas.Exact


class TaskQueueOut(Schema):
    app_id: str = Field(alias="app.name")
    name: str
    backlog: int = Field(description="Temporal's own estimate of the tasks that wait.")
    last_poll_at: datetime | None
    unpolled: bool = Field(description="Work is waiting, and no worker has polled for two minutes.")
    checked_at: datetime


@router.post("runs/{run_id}/terminate", response=schemas.RunDetailOut, openapi_extra=json_body({"reason": "Stuck."}))
def terminate(request: ScopedRequest, run_id: str) -> object:
    audited.terminate_run(read_body(request, ActionBody)[1], run_id)
    return describe_run(request.environment, run_id)


@router.post(
    "runs/{run_id}/signal", response=schemas.RunDetailOut, openapi_extra=json_body({"name": "cancel", "args": []})
)
def signal(request: ScopedRequest, run_id: str) -> object:
    """The body may also have a `reason`, and a `request_id` with which a repeat delivers nothing more."""
    body, actor = read_body(request, _Signal)
    audited.signal_run(actor, run_id, body.name, payloads.exact(body.args), payloads.storable(body.request_id))
    return describe_run(request.environment, run_id)


@router.post("runs/{run_id}/query", response=AnswerOut, openapi_extra=json_body({"name": "state", "args": []}))
def query(request: ScopedRequest, run_id: str) -> object:
    body, actor = read_body(request, _Query)
    return {"result": audited.query_run(actor, run_id, body.name, payloads.exact(body.args))}


@router.get("runs/{run_id}/history", auth=VIEWER)
def history(request: ScopedRequest, run_id: str) -> HttpResponse:
    """The events as Temporal's own tools write them, which `stepwell import` reads."""
    return history_file(one_run(request.environment, run_id).get())


@router.get("task-queues", response=Listed[TaskQueueOut], auth=VIEWER)
def list_task_queues(request: ScopedRequest) -> object:
    queues = TaskQueue.objects.filter(app__environment=request.environment, app__namespace__removed_at=None)
    return {"items": queues.select_related("app").order_by("app__name", "name")}
