"""Stepwell's rows in the shapes of Inngest's REST v1, and what its endpoints share."""

from datetime import UTC, datetime
from typing import Any, TypeVar

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from msgspec import Raw

from engine.models import Cancellation
from engine.protocol.ids import as_uuid
from events import payloads
from events.models import Event
from runs.models import Outcome, Run, Status
from ui.responses import json_response

Body = TypeVar("Body")

_ACCOUNT_ID = as_uuid(0)
_STATUSES = {
    Status.QUEUED: "Scheduled",
    Status.COMPLETED: "Completed",
    Status.FAILED: "Failed",
    Status.CANCELLED: "Cancelled",
}


def read_json(request: HttpRequest, shape: type[Body]) -> Body:
    try:
        return payloads.decode(payloads.to_text(request.body), shape)
    except payloads.InvalidJSON as error:
        raise BadRequest(f"The body is {error}.") from None


def in_utc(name: str, moment: datetime | None) -> datetime | None:
    """Python and PostgreSQL each take times and offsets that the other cannot read back."""
    if moment and not 1000 < moment.year < 9000:
        raise BadRequest(f"{name} is out of range.")
    return moment and moment.astimezone(UTC)


def respond(data: object) -> HttpResponse:
    return json_response({"data": data, "metadata": {"fetched_at": timezone.now()}})


def event_shape(event: Event) -> dict[str, Any]:
    return {
        "internal_id": event.id,
        "id": event.external_id or event.id,
        "name": event.name,
        "data": Raw(event.payload),
        **{
            name: Raw(payloads.exact(raw))
            for name, raw in payloads.decode(event.extras or "{}", dict[str, Raw]).items()
        },
        "ts": event.ts,
        "received_at": event.received_at,
        "account_id": _ACCOUNT_ID,
        "environment_id": as_uuid(event.environment_id),
        "source": event.origin,
        "source_id": None,
    }


def run_shape(run: Run) -> dict[str, Any]:
    """For a run from `engine.rest.runs.engine_runs`."""
    optional = {
        "output": Raw(output) if (output := run.error or run.output) else None,
        "batch_id": run.id if run.more_event_ids else None,
        "original_run_id": run.replay_of_id,
        "cron": getattr(run, "cron", None),
    }
    return {
        "run_id": run.id,
        "run_started_at": run.started_at or run.queued_at,
        "ended_at": run.ended_at,
        "status": _STATUSES.get(Status(run.status), "Running"),
        "function_id": as_uuid(run.function_id),
        "function_version": run.function.app.revision,
        "environment_id": as_uuid(run.environment_id),
        "event_id": run.event_id,
        **{name: value for name, value in optional.items() if value is not None},
    }


def skipped_shape(event: Event, outcome: Outcome) -> dict[str, Any]:
    """Inngest makes a run of an event that a singleton skipped, and clients poll until there is one."""
    at = event.received_at
    run = Run(id=event.id, environment_id=event.environment_id, function=outcome.function, event=event, queued_at=at)
    run.status, run.ended_at = Status.CANCELLED, at
    return {**run_shape(run), "status": "Skipped"}


def cancellation_shape(rule: Cancellation) -> dict[str, Any]:
    return {
        "id": rule.id,
        "created_at": rule.created_at,
        "account_id": _ACCOUNT_ID,
        "environment_id": as_uuid(rule.function.app.environment_id),
        "app_id": as_uuid(rule.function.app_id),
        "function_internal_id": as_uuid(rule.function_id),
        "function_id": rule.function.slug,
        "started_after": rule.started_after,
        "started_before": rule.started_before,
        **({"if": rule.condition} if rule.condition else {}),
    }
