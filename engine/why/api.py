from ninja import Router
from ninja.errors import HttpError

from access.api import OPERATOR
from access.rules import ScopedRequest
from engine.why.delivery import deliver_early_event
from events import payloads
from runs.api.actions import ActionBody, read_body
from runs.api.parameters import json_body
from runs.api.routes import describe_run
from runs.api.schemas import RunDetailOut

router = Router(auth=OPERATOR)


class _Delivery(ActionBody):
    step_id: str = ""
    event_id: str = ""


@router.post(
    "runs/{run_id}/deliver",
    response=RunDetailOut,
    openapi_extra=json_body({"step_id": "As in the fix of the run's early_event diagnosis", "event_id": "Likewise"}),
)
def deliver(request: ScopedRequest, run_id: str) -> object:
    """Resume a waiting step with the event that came too early for it. The body may also have a `reason`."""
    body, actor = read_body(request, _Delivery)
    if not (body.step_id and body.event_id):
        raise HttpError(400, "Give step_id and event_id, as in the fix of the run's early_event diagnosis.")
    deliver_early_event(actor, run_id, payloads.storable(body.step_id), payloads.storable(body.event_id))
    return describe_run(request.environment, run_id)
