from celery import shared_task

from sources.traces import functions, store


@shared_task
def attend_to_due_runs() -> None:
    store.attend_to_due_runs()


@shared_task
def forget_unused_functions() -> None:
    functions.forget_all_unused()
