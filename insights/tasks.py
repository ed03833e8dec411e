from datetime import timedelta

from celery import shared_task

from insights.queries import cancelling
from insights.workbench import history


@shared_task(every=timedelta(minutes=10))
def forget_old_queries() -> None:
    history.forget_old()
    cancelling.forget_old()
