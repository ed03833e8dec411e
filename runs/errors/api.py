from datetime import datetime, timedelta

from ninja import Field, Router, Schema
from pydantic import ConfigDict

from access.api import OPERATOR, VIEWER
from access.audit import Actor
from access.rules import ScopedRequest
from db.queries import snapshot
from events.payloads import storable
from runs.api.parameters import LIMIT, describe_filters
from runs.control import Refused
from runs.errors.dismissals import Scope, dismiss, undo_dismissal
from runs.errors.filters import ErrorFilter
from runs.errors.groups import list_groups
from runs.errors.standing import standing_of
from runs.filters import RunFilter
from runs.lookups import one_run
from runs.models import Status
from ui.schemas import Listed

router = Router(auth=VIEWER)


class LedgerOut(Schema):
    failed: int = Field(description="A run and its failed replays count once. The next five add up to this.")
    recovered: int = Field(alias="counts.recovered")
    replaying: int = Field(alias="counts.replaying")
    dismissed: int = Field(alias="counts.dismissed")
    failed_again: int = Field(alias="counts.failed_again")
    not_replayed: int = Field(alias="counts.not_replayed")
    unrecovered: int = Field(description="Failed again, or not replayed.")


class GroupOut(Schema):
    error_group: str = Field(alias="cause.id")
    app_id: str = Field(alias="function.app.name")
    function_id: str = Field(alias="function.key")
    step: str = Field(alias="cause.step", description="Its label, or empty for the function's own code.")
    error_type: str = Field(alias="cause.error_type")
    pattern: str = Field(alias="cause.pattern", description="The message, with ids and amounts masked.")
    error_class: str = Field(alias="cause.error_class.key")
    advice: str = Field(alias="cause.error_class.advice")
    failed: int = Field(description="Runs that it failed in the range, replays included.")
    retrying: int = Field(description="Runs that are backing off after it now.")
    trend: list[int] = Field(description="Failed runs in each period.")
    first_seen_at: datetime = Field(alias="cause.first_seen_at")
    last_seen_at: datetime = Field(alias="cause.last_seen_at")
    synced_at: datetime | None = Field(description="Its app's last sync before it was first seen.")
    ledger: LedgerOut


class GroupList(Listed[GroupOut]):
    since: datetime = Field(description="The range that was counted: the one asked for, widened to whole periods.")
    until: datetime | None
    period_ms: int


class DismissalOut(Schema):
    actor: str
    created_at: datetime
    note: str


class StandingOut(Schema):
    state: str = Field(description="recovered, replaying, dismissed, failed_again or not_replayed")
    replay_id: str | None = Field(None, alias="replay.id", description="The latest replay that gives it this state.")
    dismissal: DismissalOut | None
    error_group: str | None


class NoteIn(Schema):
    model_config = ConfigDict(extra="forbid")

    note: str


class CountOut(Schema):
    count: int


@router.get("errors", response=GroupList, openapi_extra=describe_filters(ErrorFilter))
@snapshot()
def list_errors(request: ScopedRequest, cursor: str = "", limit: int = LIMIT) -> object:
    survey, page = list_groups(ErrorFilter(request.GET, request.environment), cursor, limit, "limit")
    window = survey.window.for_sparkline
    period_ms = window.width // timedelta(milliseconds=1)
    return {**vars(page), "since": window.since, "until": window.until, "period_ms": period_ms}


@router.get("runs/ledger", response=LedgerOut, openapi_extra=describe_filters(RunFilter))
def get_ledger(request: ScopedRequest) -> object:
    """What has become of the failed runs that match."""
    return RunFilter(request.GET, request.environment).ledger()


@router.post("runs/dismiss", response=CountOut, auth=OPERATOR, openapi_extra=describe_filters(RunFilter))
def dismiss_matching(request: ScopedRequest, body: NoteIn) -> object:
    """Every unrecovered failure that matches. At least one filter is needed."""
    return {"count": dismiss(_actor(request, body.note), Scope.of_filter(request.environment, request.GET))}


@router.post("runs/undismiss", response=CountOut, auth=OPERATOR, openapi_extra=describe_filters(RunFilter))
def undismiss_matching(request: ScopedRequest) -> object:
    return {"count": undo_dismissal(_actor(request), Scope.of_filter(request.environment, request.GET))}


@router.get("runs/{run_id}/recovery", response=StandingOut)
@snapshot()
def get_recovery(request: ScopedRequest, run_id: str) -> object:
    run = one_run(request.environment, run_id).for_table().get()
    if run.status != Status.FAILED:
        raise Refused(f"This run has not failed: it is {run.status}.")
    return standing_of(run)


@router.post("runs/{run_id}/dismiss", response=StandingOut, auth=OPERATOR)
def dismiss_one(request: ScopedRequest, run_id: str, body: NoteIn) -> object:
    dismiss(_actor(request, body.note), Scope.of_run(request.environment, run_id))
    return get_recovery(request, run_id)


@router.post("runs/{run_id}/undismiss", response=StandingOut, auth=OPERATOR)
def undismiss_one(request: ScopedRequest, run_id: str) -> object:
    undo_dismissal(_actor(request), Scope.of_run(request.environment, run_id))
    return get_recovery(request, run_id)


def _actor(request: ScopedRequest, note: str = "") -> Actor:
    return request.actor(storable(note).strip())
