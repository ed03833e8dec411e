from datetime import timedelta
from threading import Lock

from celery import shared_task

from sources.traces import functions, store

_sweeping = Lock()


@shared_task(every=timedelta(seconds=2))
def attend_to_due_runs() -> None:
    """One at a time, so that a long sweep leaves the worker's other threads free."""
    if _sweeping.acquire(blocking=False):
        try:
            store.attend_to_due_runs()
        finally:
            _sweeping.release()


@shared_task(every=timedelta(minutes=5))
def forget_unused_functions() -> None:
    functions.forget_all_unused()
