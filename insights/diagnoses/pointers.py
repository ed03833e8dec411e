"""The links and buttons that several diagnoses share."""

from datetime import datetime

from django.urls import reverse

from runs.models import App
from runs.why.diagnosis import Fix, Link
from ui.formats import public_url
from ui.periods import MINUTE


def syncs_link(app: App) -> Link:
    return Link("Syncs", f"{reverse('app', args=[app.environment.name, app.id])}#syncs")


def sync_fix(app: App) -> Fix:
    """The API's call takes the URL, which is not given out if it holds a password or a query."""
    href = reverse("sync-app", args=[app.environment.name, app.id], query={"from_app": 1})
    return Fix("Sync", href, {"url": app.url}, "/api/syncs") if app.url == public_url(app.url) else Fix("Sync", href)


def was_removed_by_hand(app: App, moment: datetime) -> bool:
    return app.syncs.filter(is_removal=True, created_at__range=(moment - MINUTE, moment + MINUTE)).exists()
