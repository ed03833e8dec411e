from datetime import timedelta

from celery import shared_task

from console.retention import disk
from console.retention.sweep import sweep


@shared_task(every=timedelta(seconds=5))
def delete_expired() -> None:
    sweep(seconds=4)


@shared_task(every=timedelta(minutes=10))
def sample_disk_use() -> None:
    disk.record_sample()
