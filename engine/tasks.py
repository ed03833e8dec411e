from celery import shared_task
from django.db.models.functions import Now

from engine.flow.rates import ONCE_A_DAY
from engine.models import Bucket

_BUCKETS_AT_ONCE = 10_000


@shared_task
def forget_full_buckets() -> None:
    # A day late, so that events still in the inbox are judged by the buckets of their own time.
    full = Bucket.objects.filter(full_at__lt=Now() - ONCE_A_DAY.interval)
    deleted, _ = full.filter(pk__in=full.values("pk")[:_BUCKETS_AT_ONCE]).delete()
    if deleted == _BUCKETS_AT_ONCE:
        forget_full_buckets.delay()
