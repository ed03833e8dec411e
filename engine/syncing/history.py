"""The record of each attempt to sync an app."""

import logging
import re
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from access.models import Environment
from events import payloads
from runs.models import App, Sync
from ui.formats import counted

_REQUEST_IDS_KEPT = 10
# Most deploys change only code, so their sync has the same result as the last. The pause before it tells it apart.
_SAME_DEPLOY = timedelta(minutes=1)

log = logging.getLogger(__name__)


def serve_url(url: str) -> str:
    """Without the `deployId` that a sync is asked with, which the TypeScript SDK takes for part of its address."""
    return re.sub(r"[?&]deployId=[^&]*$", "", url)


@transaction.atomic
def record_sync(
    environment: Environment,
    url: str,
    error: str,
    app: App | None = None,
    request_id: str = "",
    changes: dict[str, list[str]] | None = None,
) -> Sync:
    url, error = serve_url(payloads.storable(url)), payloads.storable(error)
    sync = environment.syncs.filter(url=url).select_for_update().order_by("id").last()
    app = app or (sync.app if sync else None)
    if sync and changes is None and _repeats(sync, error, app):
        sync.count, sync.checked_at = sync.count + 1, Now()
    else:
        sync = Sync(environment=environment, url=url, error=error, app=app, **changes or {})
        if error:
            log.warning("Cannot sync: %s", error)
        elif app:
            log.info("Synced %s: %s", app.name, counted(app.functions.filter(archived_at=None).count(), "function"))
    if request_id:
        sync.request_ids = list(dict.fromkeys([request_id, *sync.request_ids]))[:_REQUEST_IDS_KEPT]
    sync.save()
    sync.refresh_from_db(fields=["checked_at"])
    return sync


def _repeats(last: Sync, error: str, app: App | None) -> bool:
    if last.is_removal or (last.error, last.app) != (error, app):
        return False
    return bool(error) or timezone.now() - last.checked_at < _SAME_DEPLOY
