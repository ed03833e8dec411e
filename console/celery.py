"""The Celery app. A task that is declared with `every=` is sent at that interval."""

import os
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
        "notify_throttle_interval_ms": 0,  # or a task sent just after another would wait for the next poll
        "wait_time_seconds": 0,
        "polling_interval": 0.5,
        "visibility_timeout": 300,
    },
}

_OTHER_BROKER = {
    "broker_url": settings.BROKER_URL,
    "task_default_queue": "stepwell",  # the user's own Celery app may be on the same broker
    "broker_connection_timeout": 2,
    "broker_transport_options": {"global_keyprefix": "stepwell:", "socket_connect_timeout": 2, "socket_timeout": 3},
}

# These belong to the user's own app, and Celery would prefer them to any setting.
for _variable in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[_variable]

app = Celery("stepwell", include=_TASK_MODULES)
app.conf.update(
    _OTHER_BROKER if settings.BROKER_URL else _OWN_DATABASE,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_acks_late=True,
    task_publish_retry_policy={"max_retries": 1},  # whatever is lost, the schedule sends again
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
