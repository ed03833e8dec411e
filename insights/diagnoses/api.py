from datetime import datetime
from typing import Annotated

from django.http import Http404
from msgspec import Meta
from ninja import Field, Router, Schema, Status

from access.api import OPERATOR, VIEWER
from access.rules import ScopedRequest
from engine.routing.backfills import backfill, missed_between
from engine.syncing.watching import served_apps, want_probe
from insights.diagnoses.attention import diagnose_app, diagnose_function, needing_attention
from runs.api.actions import ActionBody, read_body
from runs.api.parameters import json_body
from runs.api.schemas import DiagnosisOut
from runs.lookups import named_function
from runs.why.answers import why_holding
from runs.why.diagnosis import Diagnosis
from ui.lookups import first_or_404
from ui.schemas import Listed

router = Router(auth=VIEWER)


class WhyOut(Schema):
    why: str | None = Field(description="The first diagnosis's sentence.")
    diagnoses: list[DiagnosisOut]


class _Backfill(ActionBody):
    since: Annotated[datetime, Meta(tz=True)] | None = None
    until: Annotated[datetime, Meta(tz=True)] | None = None


class BackfillOut(Schema):
    backfilled: int
    remaining: int = Field(description="Missed ticks that are still in the range.")


@router.get("attention", response=Listed[DiagnosisOut])
def list_attention(request: ScopedRequest) -> object:
    """Everything under "Needs attention". A check that could not be made is an item of the kind `unchecked`."""
    return {"items": needing_attention(request.environment)}


@router.get("functions/{path:function_id}/why", response=WhyOut)
def why_function(request: ScopedRequest, function_id: str, app: str = "") -> object:
    """What there is to say of its pause, its app, its backlog and its schedule."""
    function = named_function(request.environment, function_id, app)
    paused = why_holding(request.environment, function) if function.paused_at else None  # its page has a notice
    return _why([*filter(None, [paused]), *diagnose_function(request.environment, function)])


@router.post(
    "functions/{path:function_id}/backfill",
    response=BackfillOut,
    auth=OPERATOR,
    openapi_extra=json_body({"since": "2030-01-31T12:00:00Z", "until": "2030-01-31T15:00:00Z"}),
)
def backfill_ticks(request: ScopedRequest, function_id: str, app: str = "") -> object:
    """Runs the missed ticks from `since` to `until`, both optional and inclusive: the oldest 1,000, each only once."""
    function = named_function(request.environment, function_id, app)
    body, actor = read_body(request, _Backfill)
    count = backfill(actor, function, body.since, body.until)
    return {"backfilled": count, "remaining": missed_between(function, body.since, body.until).count()}


@router.get("apps/{path:app_id}/why", response=WhyOut)
def why_app(request: ScopedRequest, app_id: str) -> object:
    """From its last probe and sync. This does not call the app."""
    apps = sorted(request.environment.apps.filter(name=app_id), key=lambda app: not app.can_sync)
    if not apps:
        raise Http404(f"There is no app with the id {app_id}.")
    return _why(diagnose_app(request.environment, apps[0]))


@router.post("apps/{path:app_id}/probe", response={202: None}, auth=OPERATOR)
def probe(request: ScopedRequest, app_id: str) -> object:
    """Has a worker probe it within a few seconds."""
    apps = served_apps().filter(environment=request.environment, name=app_id)
    app = first_or_404(apps, f"The engine calls no app with the id {app_id}.")
    want_probe(app)
    return Status(202, None)


def _why(diagnoses: list[Diagnosis]) -> object:
    return {"why": diagnoses[0].sentence if diagnoses else None, "diagnoses": diagnoses}
