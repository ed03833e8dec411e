from datetime import timedelta

from celery import shared_task
from django.db import transaction
from django.db.models.functions import Now

from engine.flow.rates import ONCE_A_DAY
from engine.models import Bucket, Router, Wait, WaitShape
from engine.routing import announcements
from engine.syncing.watching import probe_due_apps

_BUCKETS_AT_ONCE = 10_000


@shared_task(every=timedelta(seconds=5))
def probe_apps() -> None:
    probe_due_apps()


@shared_task(every=timedelta(minutes=10))
def forget_full_buckets() -> None:
    # A day late, so that events still in the inbox are judged by the buckets of their own time.
    full = Bucket.objects.filter(full_at__lt=Now() - ONCE_A_DAY.interval)
    deleted, _ = full.filter(pk__in=full.values("pk")[:_BUCKETS_AT_ONCE]).delete()
    if deleted == _BUCKETS_AT_ONCE:
        forget_full_buckets.delay()


@shared_task(every=timedelta(hours=1))
def forget_unheard_announcements() -> None:
    """The end of every run is stored as an event for as long as any wait's shape names it."""
    shapes = WaitShape.objects.filter(event_name__in=announcements.NAMES)
    for environment_id, name in set(shapes.values_list("environment", "event_name")):
        named = {"environment": environment_id, "event_name": name}
        if not Wait.objects.filter(**named).exists():
            with transaction.atomic():
                # With the router held, no wait is being armed.
                Router.objects.select_for_update(no_key=True).get(environment=environment_id)
                if not Wait.objects.filter(**named).exists():
                    shapes.filter(**named).delete()
