"""What a person can do to an app."""

import asyncio

import msgspec
from django.db import connection, transaction

from access.audit import Actor
from access.models import Environment
from engine.http import open_session
from engine.protocol.registration import check_url
from engine.syncing.asking import Reply
from engine.syncing.attempts import SyncAttempt
from engine.syncing.register import register_app
from runs.models import App, Sync
from ui.formats import public_url

_MAX_URL_LENGTH = 2_000


class InvalidUrl(ValueError):
    def __init__(self) -> None:
        super().__init__("Give the app's whole serve URL, such as http://127.0.0.1:8000/api/inngest.")


def sync_now(environment: Environment, url: str) -> Sync:
    url = url.strip()
    try:
        check_url(url)
    except ValueError:
        raise InvalidUrl from None
    if len(url) > _MAX_URL_LENGTH or not url.isprintable():
        raise InvalidUrl
    attempt = SyncAttempt(environment.name, url)
    connection.close()  # back to the pool, from which the app's call to /fn/register needs one

    async def ask() -> Reply:
        async with open_session() as http:
            return await attempt.ask(http)

    return attempt.record(asyncio.run(ask()))


def sync_for(actor: Actor, url: str) -> Sync:
    """It is recorded even if it fails, since Stepwell has called an address that the person chose."""
    sync = sync_now(actor.environment, url)
    actor.record("sync", f"Sync {public_url(sync.url)}", [("app", sync.app_id)] if sync.app_id else [])
    return sync


@transaction.atomic
def remove_app(actor: Actor, app: App) -> None:
    """Archives its functions. Its runs and syncs stay."""
    app = App.objects.select_for_update(no_key=True).get(id=app.id)
    # Without functions it may have lost its URL to another app, which registering would retire.
    if app.functions.filter(archived_at=None).exists():
        body = msgspec.json.encode({"appName": app.name, "url": app.url, "sdk": app.sdk, "functions": []})
        sync, _ = register_app(app.environment, body)
        sync.is_removal = True
        sync.save(update_fields=["is_removal"])
        actor.record("remove app", f"Remove the app {app.name}", [("app", app.id)])
