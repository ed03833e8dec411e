"""The record of each attempt to sync an app."""

import logging

from access.models import Environment
from events import payloads
from runs.models import App, Sync

log = logging.getLogger(__name__)


def record_sync(
    environment: Environment,
    url: str,
    error: str,
    app: App | None = None,
    request_id: str = "",
    changes: dict[str, list[str]] | None = None,
) -> Sync:
    error = payloads.storable(error)
    sync = environment.syncs.filter(url=url).order_by("id").last()
    if sync is None or sync.error != error or changes is not None:
        app = app or (sync.app if sync else None)
        sync = Sync(environment=environment, url=url, error=error, app=app, **changes or {})
        if error:
            log.warning("Cannot sync: %s", error)
        elif app:
            log.info("Synced %s: %d functions", app.name, app.functions.filter(archived_at=None).count())
    sync.request_id = request_id
    sync.save()
    return sync
