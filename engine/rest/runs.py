"""REST v1: runs; and the state that an SDK fetches when it is too large for the call."""

import hashlib
from collections.abc import Callable
from contextlib import suppress

import msgspec
from django.core.exceptions import BadRequest
from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.http import Http404, HttpResponse
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from msgspec import Raw

from access.rules import ScopedRequest, requires_signing_key
from engine import metadata
from engine.catalog import CatalogCache
from engine.dispatch.bodies import events_of, for_sdk, steps_of
from engine.dispatch.state import RunState
from engine.dispatch.storage import load_jobs, load_runs
from engine.rest.shapes import read_json, respond, run_shape
from engine.sql import sql
from events import payloads
from events.models import Event
from runs.actions.audited import cancel_run
from runs.control import Refused
from runs.models import Attempt, Run, RunQuerySet, Source
from ui.responses import json_response

_catalogs = CatalogCache()


class _Target(msgspec.Struct):
    step_id: str | None = None  # as the user wrote it
    step_index: int | None = None
    step_attempt: int | None = None  # from 0


class _Metadata(msgspec.Struct):
    metadata: Raw
    target: _Target = msgspec.field(default_factory=_Target)


def engine_runs(request: ScopedRequest) -> RunQuerySet:
    timers = Event.objects.filter(id=OuterRef("event"), origin=Event.Origin.CRON)
    runs = Run.objects.filter(environment=request.environment, source=Source.ENGINE)
    return runs.select_related("function__app").annotate(cron=Subquery(timers.values("data__cron")))


@requires_signing_key
@require_http_methods(["GET", "DELETE"])
def one_run(request: ScopedRequest, run_id: str) -> HttpResponse:
    run = _find(request, run_id)
    if request.method == "GET":
        return respond(run_shape(run.get()))
    with suppress(Refused):  # it has already ended
        cancel_run(request.actor(), run_id, "Cancelled through the REST API.")
    return HttpResponse()


@requires_signing_key
@require_GET
def jobs(request: ScopedRequest, run_id: str) -> HttpResponse:
    queued = load_jobs([run_id]) if _find(request, run_id).open().exists() else []
    return respond(
        [
            {"at": job.due_at, "position": position, "kind": job.action, "attempt": job.attempt, "state": job.state}
            for position, job in enumerate(sorted(queued, key=lambda job: job.due_at))
        ]
    )


@requires_signing_key
@require_POST
def add_metadata(request: ScopedRequest, run_id: str) -> HttpResponse:
    sent = read_json(request, _Metadata)
    _find(request, run_id)
    try:
        updates = metadata.read_updates(payloads.exact(sent.metadata))
        with transaction.atomic():
            sql.run("lock_runs", ids=[run_id])
            metadata.attach(run_id, _attempt_of(run_id, sent.target), updates)
    except metadata.InvalidMetadata as error:
        raise BadRequest(str(error)) from None
    return json_response({"ok": True})


@requires_signing_key
@require_GET
def run_events(request: ScopedRequest, run_id: str) -> HttpResponse:
    return _state(request, run_id, events_of)


@requires_signing_key
@require_GET
def run_steps(request: ScopedRequest, run_id: str) -> HttpResponse:
    return _state(request, run_id, steps_of)


def _find(request: ScopedRequest, run_id: str) -> RunQuerySet:
    run = engine_runs(request).filter(id=run_id)
    if not run.exists():
        raise Http404(f"There is no run with the id {run_id}.")
    return run


def _state(request: ScopedRequest, run_id: str, part: Callable[[RunState], str]) -> HttpResponse:
    _find(request, run_id)
    run = load_runs([run_id], _catalogs.at(sql.run("read_clock")[0][1]))[run_id]
    return HttpResponse(for_sdk(part(run), run.function), content_type="application/json")


def _attempt_of(run_id: str, target: _Target) -> tuple[str, int] | None:
    """None leaves the metadata with the run: a step that is still executing has no attempt to keep it yet."""
    if not target.step_id:
        return None
    step_id = f"{target.step_id}:{target.step_index}" if target.step_index else target.step_id
    attempts = Attempt.objects.filter(run=run_id, step_key=hashlib.sha1(step_id.encode()).hexdigest())
    chosen = {"latest": True} if target.step_attempt is None else {"number": target.step_attempt + 1}
    return attempts.filter(**chosen).values_list("step_key", "number").first()
