from datetime import timedelta

from celery import shared_task
from django.utils import timezone

from access.models import Environment
from runs.control import backlog_of
from runs.rollups import compaction
from runs.rollups.backlog import record_backlog


@shared_task(every=timedelta(seconds=5))
def compact_rollups() -> None:
    compaction.compact()


@shared_task(every=timedelta(hours=1))
def forget_old_minutes() -> None:
    compaction.forget_old_minutes()


@shared_task(every=timedelta(seconds=10))
def sample_backlog() -> None:
    for environment in Environment.objects.all():
        record_backlog(environment, [(timezone.now(), backlog_of(environment))])
