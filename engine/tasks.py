from celery import shared_task
from django.db.models.functions import Now

from engine.models import DedupeKey
from engine.routing.triggers import DEDUPE_WINDOW

_KEYS_AT_ONCE = 10_000


@shared_task
def forget_expired_event_ids() -> None:
    # A window late, so that events still in the inbox are judged by the keys of their own time.
    expired = DedupeKey.objects.filter(expires_at__lt=Now() - DEDUPE_WINDOW)
    deleted, _ = expired.filter(pk__in=expired.values("pk")[:_KEYS_AT_ONCE]).delete()
    if deleted == _KEYS_AT_ONCE:
        forget_expired_event_ids.delay()
