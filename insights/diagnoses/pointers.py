"""The links and buttons that several diagnoses share."""

from datetime import datetime
from urllib.parse import quote, urlencode

from django.urls import reverse

from access.models import Environment
from runs.models import App, Function
from runs.why.diagnosis import Fix, Link
from ui.formats import public_url
from ui.periods import MINUTE


def function_fix(label: str, action: str, environment: Environment, function: Function, **fields: str) -> Fix:
    """`action` is both the name of its URL and the end of its call in the API."""
    call = f"/api/functions/{quote(function.key)}/{action}?{urlencode({'app': function.app.name})}"
    return Fix(label, reverse(action, args=[environment.name, function.id]), fields, call)


def syncs_link(app: App) -> Link:
    return Link("Syncs", f"{reverse('app', args=[app.environment.name, app.id])}#syncs")


def sync_fix(app: App) -> Fix:
    """The API's call takes the URL, which is not given out if it holds a password or a query."""
    href = reverse("sync-app", args=[app.environment.name, app.id], query={"from_app": 1})
    return Fix("Sync", href, {"url": app.url}, "/api/syncs") if app.url == public_url(app.url) else Fix("Sync", href)


def was_removed_by_hand(app: App, moment: datetime) -> bool:
    return app.syncs.filter(is_removal=True, created_at__range=(moment - MINUTE, moment + MINUTE)).exists()
