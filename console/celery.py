"""The Celery app. A task that is declared with `every=` is sent at that interval."""

from typing import Any

from celery import Celery
from django.conf import settings

from runs.models import Heartbeat

_TASK_MODULES = [
    "console.retention.tasks",
    "engine.tasks",
    "insights.alerts.tasks",
    "insights.metrics.tasks",
    "insights.tasks",
    "runs.bulk.tasks",
    "runs.tasks",
    "sources.traces.tasks",
]
_OWN_DATABASE = {
    "broker_url": "pgmq://stepwell",  # only a label: the transport connects to DATABASE_URL
    "broker_transport": "console.broker:Transport",
    "broker_transport_options": {
        "use_notify": True,
        "wait_time_seconds": 0,
        "polling_interval": 0.5,
        "visibility_timeout": 300,
    },
}

app = Celery("stepwell", include=_TASK_MODULES)
app.conf.update(
    {"broker_url": settings.BROKER_URL} if settings.BROKER_URL else _OWN_DATABASE,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_acks_late=True,
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
)


@app.task(every=Heartbeat.INTERVAL)
def beat() -> None:
    """Sent by the schedule and run by a worker, so it proves the whole path."""
    Heartbeat.beat("worker")


def schedule() -> dict[str, dict[str, Any]]:
    return {
        name: {"task": name, "schedule": task.every, "options": {"expires": 4 * task.every.total_seconds()}}
        for name, task in app.tasks.items()
        if hasattr(task, "every")
    }
