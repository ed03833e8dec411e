"""Stores what an app has registered."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from access.models import Environment
from engine.models import Schedule
from engine.protocol.registration import (
    InvalidRegistration,
    Registration,
    check_function,
    read_function,
    read_registration,
)
from engine.routing.schedules import remove_schedules, replace_schedules
from engine.sql import sql
from engine.syncing.history import record_sync, serve_url
from events import payloads
from runs.models import App, Function, Source, Sync

_FUNCTION_FIELDS = ("key", "name", "triggers", "config", "archived_at")


def register_app(environment: Environment, body: bytes, request_id: str = "", asked_url: str = "") -> tuple[Sync, bool]:
    """The sync, and whether it changed anything. One that fails is recorded, and leaves the functions as they were."""
    sent: dict[str, Any] = {}
    try:
        sent = _decode(body)
        registration = read_registration(sent)
        registration.url = serve_url(registration.url)
        functions = _read_functions(registration)
    except InvalidRegistration as error:
        url = sent.get("url")
        record_sync(environment, url if isinstance(url, str) else asked_url, str(error), request_id=request_id)
        raise
    with transaction.atomic():
        app, _ = App.objects.select_for_update(no_key=True).get_or_create(
            environment=environment, source=Source.ENGINE, name=registration.appname
        )
        changes = _replace_functions(app, registration, functions)
        # A URL serves one app. One that had it before was renamed or replaced, and its calls could only fail.
        for earlier in environment.apps.filter(source=Source.ENGINE, url=app.url).exclude(id=app.id):
            _replace_functions(earlier, Registration(earlier.name, earlier.url, [], earlier.sdk), {})
        return record_sync(environment, registration.url, "", app, request_id, changes), changes is not None


def _decode(body: bytes) -> dict[str, Any]:
    try:
        return payloads.decode(payloads.queryable(payloads.to_text(body)), dict[str, Any])
    except payloads.InvalidJSON as error:
        raise InvalidRegistration(f"The body is {error}.") from None


def _read_functions(registration: Registration) -> dict[str, Function]:
    functions = {}
    for sent in registration.functions:
        config = check_function(sent)
        if config.id in functions:
            raise InvalidRegistration(f"Two functions have the id {config.id}.")
        key = config.id.removeprefix(f"{registration.appname}-") or config.id
        functions[config.id] = Function(
            slug=config.id,
            key=key,
            name=config.name or key,
            triggers=[trigger.summary() for trigger in config.triggers or ()],
            config=sent,
        )
    return functions


def _replace_functions(app: App, registration: Registration, sent: dict[str, Function]) -> dict[str, list[str]] | None:
    """The keys added and removed, or None if the app is just as it was."""
    current = {function.slug: function for function in app.functions.filter(archived_at=None)}
    changed = [new for slug, new in sent.items() if slug not in current or current[slug].config != new.config]
    removed = [function for slug, function in current.items() if slug not in sent]
    if not changed and not removed and (app.url, app.sdk) == (registration.url, registration.sdk):
        return None
    for function in changed:
        function.app = app
    Function.objects.bulk_create(
        changed, update_conflicts=True, update_fields=_FUNCTION_FIELDS, unique_fields=["app", "slug"]
    )
    app.functions.filter(id__in=[function.id for function in removed]).update(archived_at=timezone.now())
    now = sql.run("read_clock")[0][0]
    remove_schedules(Schedule.objects.filter(function__in=removed), now)
    for function in changed:
        replace_schedules(function, read_function(function.config).triggers or [], now)
    app.url, app.sdk, app.revision = registration.url, registration.sdk, app.revision + 1
    app.save()
    added = [function.key for function in changed if function.slug not in current]
    return {"added": added, "removed": [function.key for function in removed]}
