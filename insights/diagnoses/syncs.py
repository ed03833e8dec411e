"""What several diagnoses say of an app's syncs."""

from datetime import datetime

from django.urls import reverse

from runs.diagnosis import Fix, Link
from runs.models import App
from ui.periods import MINUTE


def syncs_link(app: App) -> Link:
    return Link("Syncs", f"{reverse('app', args=[app.environment.name, app.id])}#syncs")


def sync_fix(app: App) -> Fix:
    return Fix("Sync", reverse("sync-app", args=[app.environment.name, app.id]), {"from_app": "1"})


def was_removed_by_hand(app: App, moment: datetime) -> bool:
    return app.syncs.filter(is_removal=True, created_at__range=(moment - MINUTE, moment + MINUTE)).exists()
