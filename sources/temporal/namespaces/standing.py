"""Whether a namespace's sync is working. While it is not, a failed `Sync` tells the pages that show its runs."""

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from runs.models import Sync
from sources.temporal.models import Namespace


def note_success(namespace: Namespace) -> None:
    if namespace.error:
        forget_failure(namespace)
    Namespace.objects.filter(id=namespace.id).update(synced_at=Now())


@transaction.atomic
def note_failure(namespace: Namespace, error: str) -> None:
    if not Namespace.objects.live().filter(id=namespace.id).update(error=error):
        return
    if namespace.synced_at:
        error += f" The last good sync was at {namespace.synced_at:%Y-%m-%d %H:%M:%S} UTC."
    if not Sync.objects.filter(app=namespace.app_id).update(error=error, checked_at=Now(), count=F("count") + 1):
        url = f"temporal://{namespace}"
        Sync.objects.create(environment_id=namespace.environment_id, app_id=namespace.app_id, url=url, error=error)


@transaction.atomic
def forget_failure(namespace: Namespace) -> None:
    Namespace.objects.filter(id=namespace.id).update(error="")
    Sync.objects.filter(app=namespace.app_id).delete()
