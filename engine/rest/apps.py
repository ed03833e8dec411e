"""Registering an app, listing its functions and invoking one."""

from django.conf import settings
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_GET, require_POST
from msgspec import Raw

from access.rules import ScopedRequest, public, requires_signing_key
from engine.invocations import invocation
from engine.protocol.ids import as_uuid
from engine.protocol.registration import InvalidRegistration
from engine.rest.shapes import read_json, respond
from engine.syncing.register import register_app
from events import payloads
from events.actions import send_events
from events.models import Event
from events.parsing import read_invocation
from events.store import EventRefused
from runs.actions.audited import record_invocation
from runs.models import Function, FunctionQuerySet, Source
from ui.responses import json_error, json_response


def synced_functions(request: ScopedRequest) -> FunctionQuerySet:
    return Function.objects.of(request.environment).filter(app__source=Source.ENGINE)


@requires_signing_key
@require_POST
def register(request: ScopedRequest) -> HttpResponse:
    try:
        request_id = payloads.storable(request.GET.get("deployId", ""))
        sync, modified = register_app(request.environment, request.body, request_id)
    except InvalidRegistration as error:
        return json_error(400, str(error))
    return json_response(
        {"ok": True, "modified": modified, "app_id": as_uuid(sync.app_id), "sync_id": as_uuid(sync.id)}
    )


@requires_signing_key
@require_GET
def app_functions(request: ScopedRequest, app_name: str) -> HttpResponse:
    if not request.environment.apps.filter(source=Source.ENGINE, name=app_name).exists():
        raise Http404(f"There is no app named {app_name}.")
    functions = synced_functions(request).filter(app__name=app_name, archived_at=None).order_by("slug")
    listed = functions.values_list("id", "slug", "config")
    return respond([{**config, "id": as_uuid(number), "slug": slug} for number, slug, config in listed])


@requires_signing_key
@require_POST
def invoke(request: ScopedRequest, slug: str) -> HttpResponse:
    function = synced_functions(request).filter(slug=slug, archived_at=None).last()
    if function is None:
        raise Http404(f"No app has synced a function {slug}. Name it as <app id>-<function id>.")
    try:
        data, extras = read_invocation(payloads.exact(read_json(request, Raw)) if request.body else "{}")
        event = invocation(request.environment.id, function.id, slug, data, Event.Origin.REST_API, extras)
        with transaction.atomic():
            (event_id,) = send_events([event])
            record_invocation(request.actor(), function, event_id)
    except EventRefused as refusal:
        return json_error(refusal.status, str(refusal))
    return json_response({"id": event_id, "status": 200})


@public
@require_GET
def dev_probe(request: HttpRequest) -> HttpResponse:
    """Older TypeScript SDKs use a server that answers here as their dev server."""
    if not settings.DEV_MODE:
        return json_error(403, "This is not a development server.")
    return json_response({"version": "stepwell", "functions": []})
