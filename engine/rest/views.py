"""The endpoints, other than the event API, that the SDKs and their users call."""

import uuid
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST
from msgspec import Raw

from access.rules import ScopedRequest, requires_signing_key
from engine.protocol.registration import InvalidRegistration
from engine.syncing.register import register_app
from events import payloads
from runs.models import Run, Source, Status
from ui.responses import json_error, json_response

_V1_STATUSES = {
    Status.QUEUED: "Scheduled",
    Status.COMPLETED: "Completed",
    Status.FAILED: "Failed",
    Status.CANCELLED: "Cancelled",
}


@requires_signing_key
@require_POST
def register(request: ScopedRequest) -> HttpResponse:
    try:
        request_id = payloads.storable(request.GET.get("deployId", ""))
        sync, modified = register_app(request.environment, request.body, request_id)
    except InvalidRegistration as error:
        return json_error(400, str(error))
    return json_response({"ok": True, "modified": modified, "app_id": _uuid(sync.app_id), "sync_id": _uuid(sync.id)})


@requires_signing_key
@require_GET
def event_runs(request: ScopedRequest, event_id: str) -> HttpResponse:
    if not request.environment.events.filter(id=event_id).exists():
        return json_error(404, f"There is no event with the id {event_id}.")
    runs = request.environment.runs.filter(event=event_id, source=Source.ENGINE).select_related("function__app")
    data = [_v1_run(run) for run in runs.order_by("queued_at", "id")]
    return json_response({"data": data, "metadata": {"fetched_at": timezone.now()}})


def _v1_run(run: Run) -> dict[str, Any]:
    fields = {
        "run_id": run.id,
        "run_started_at": run.started_at or run.queued_at,
        "ended_at": run.ended_at,
        "status": _V1_STATUSES.get(Status(run.status), "Running"),
        "function_id": _uuid(run.function_id),
        "function_version": run.function.app.revision,
        "environment_id": _uuid(run.environment_id),
        "event_id": run.event_id,
    }
    if output := run.error or run.output:
        fields["output"] = Raw(output)
    if run.replay_of_id:
        fields["original_run_id"] = run.replay_of_id
    return fields


def _uuid(number: int | None) -> uuid.UUID:
    """This API's clients expect UUIDs where Stepwell has numbers."""
    return uuid.UUID(int=number or 0, version=4)
