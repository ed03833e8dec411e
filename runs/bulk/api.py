from datetime import datetime
from typing import Literal

from django.db import transaction
from django.http import QueryDict
from ninja import Field, Router, Schema
from pydantic import ConfigDict, StrictBool, StrictInt, StrictStr

from access.api import OPERATOR, VIEWER
from access.rules import ScopedRequest
from events.payloads import storable
from runs.api.parameters import LIMIT
from runs.bulk import lifecycle
from runs.bulk.forms import StartForm, choices_of
from runs.bulk.reports import Report, get_action, started_actions
from runs.bulk.scope import runs_by_filter, runs_by_id
from ui.filters import InvalidFilter
from ui.schemas import Listed

router = Router(auth=VIEWER)


class StartIn(Schema):
    model_config = ConfigDict(extra="forbid")

    reason: str = ""
    from_failed_step: bool = Field(False, description="Keep each run's saved results, and rerun from its failure.")
    canary: int | None = Field(None, description="Replay this many first, and go on only if they all pass.")
    rate: int | None = Field(None, description="Replays a minute.")
    brake: int | None = Field(None, description="Stop once this many replays have failed.")


class BulkIn(StartIn):
    action: Literal["replay", "cancel"]
    filter: dict[str, StrictStr | StrictBool | StrictInt | list[StrictStr]] | None = Field(
        None, description="As for GET runs."
    )
    run_ids: list[str] | None = Field(None, description="Instead of a filter.")
    dry_run: bool = Field(False, description="Only draft it. POST bulk/{id}/start then acts on exactly these runs.")


class BulkOut(Schema):
    id: str
    action: str = Field(alias="verb")
    state: str = Field(description="draft, running, finished or stopped")
    total: int = Field(description="Once it has finished, done and skipped add up to this.")
    done: int
    skipped: int
    actor: str
    reason: str
    query: str = Field(description="Its filters, as a query string.")
    from_failed_step: bool
    canary: int | None
    rate: int | None
    brake: int | None
    stop_reason: str
    started_at: datetime | None
    ended_at: datetime | None


class BulkDetailOut(BulkOut):
    skip_reasons: dict[str, int]
    completed_steps: dict[str, int] = Field(description="For a draft replay: in how many runs each step succeeded.")
    steps_not_kept: dict[str, int] = Field(description="Of those, in how many from_failed_step would not keep it.")
    caution: str | None = Field(description="For a draft: how it covers more than its filter may suggest.")
    waiting_for: str | None = Field(description="What a canary or a brake is waiting for.")
    replays: dict[str, int] = Field(description="How many of its replays are completed, failed, cancelled and open.")


class ResultOut(Schema):
    run_id: str
    result: str = Field(description="done, skipped or waiting")
    skip_reason: str | None
    replay_id: str | None
    replay_status: str | None = Field(None, alias="replay.status")


@router.post("bulk", response=BulkDetailOut, auth=OPERATOR)
def create(request: ScopedRequest, body: BulkIn) -> object:
    environment, form, query = request.environment, StartForm(body.model_dump()), QueryDict(mutable=True)
    form.check()
    if body.run_ids is not None and body.filter is not None:
        raise InvalidFilter([("run_ids", "Give either these or a filter, not both.")])
    for name, value in (body.filter or {}).items():
        values = value if isinstance(value, list) else [value if isinstance(value, str) else str(value).lower()]
        query.setlist(storable(name), [storable(one) for one in values])
    runs = runs_by_filter(environment, query) if body.run_ids is None else runs_by_id(environment, body.run_ids)
    with transaction.atomic():
        action = lifecycle.draft(request.actor(), body.action, runs, query.urlencode(), body.from_failed_step)
        action = form.keep_on(action) if body.dry_run else form.start(request.actor(), action)
    return describe(Report(action))


@router.get("bulk", response=Listed[BulkOut])
def list_actions(request: ScopedRequest, cursor: str = "", limit: int = LIMIT) -> object:
    """Those that have been started, newest first."""
    return started_actions(request.environment, cursor, limit)


@router.get("bulk/{action_id}", response=BulkDetailOut)
def get_one(request: ScopedRequest, action_id: str) -> object:
    return describe(Report(get_action(request.environment, action_id)))


@router.get("bulk/{action_id}/runs", response=Listed[ResultOut])
def results(request: ScopedRequest, action_id: str, result: str = "", cursor: str = "", limit: int = LIMIT) -> object:
    """`result` is done, skipped or waiting, or a replay's state: completed, failed, cancelled or open."""
    return Report(get_action(request.environment, action_id)).results(result, cursor, limit)


@router.post("bulk/{action_id}/start", response=BulkDetailOut, auth=OPERATOR)
def start(request: ScopedRequest, action_id: str, body: StartIn | None = None) -> object:
    action = get_action(request.environment, action_id)
    form = StartForm(choices_of(action) | (body.model_dump(exclude_unset=True) if body else {}))
    return describe(Report(form.start(request.actor(), action)))


@router.post("bulk/{action_id}/stop", response=BulkDetailOut, auth=OPERATOR)
def stop(request: ScopedRequest, action_id: str) -> object:
    action = get_action(request.environment, action_id)
    return describe(Report(lifecycle.stop(request.actor(), action.id)))


def describe(report: Report) -> dict[str, object]:
    figures = ("skip_reasons", "completed_steps", "steps_not_kept", "caution", "waiting_for", "replays")
    return vars(report.action) | {name: getattr(report, name) for name in figures}
