from datetime import timedelta

from celery import shared_task
from django.db.models.functions import Now
from django.utils import timezone

from insights.metrics.models import DatadogExport
from ui.periods import MINUTE, floor_to

_SETTLING = timedelta(seconds=15)  # after a minute's end, by when nearly all of it has been committed


@shared_task(every=timedelta(seconds=15))
def send_to_datadog() -> None:
    until = floor_to(timezone.now() - _SETTLING, MINUTE)
    due = DatadogExport.objects.filter(next_minute__lt=until, leased_until__lte=Now())
    for export in due.select_related("environment"):
        from insights.metrics.datadog.sending import Sender  # the client is loaded only where it is used

        Sender(export, until).start()
