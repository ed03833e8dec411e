from datetime import timedelta

from celery import Celery

from runs.models import Heartbeat

app = Celery(
    "stepwell", include=["engine.tasks", "insights.tasks", "runs.tasks", "runs.bulk.tasks", "sources.traces.tasks"]
)
app.config_from_object("django.conf:settings", namespace="CELERY")


@app.task
def beat() -> None:
    """Sent by the schedule and run by a worker, so it proves the whole path."""
    Heartbeat.beat("worker")


app.conf.beat_schedule = {
    task: {"task": task, "schedule": every, "options": {"expires": 4 * every.total_seconds()}}
    for task, every in {
        "console.celery.beat": Heartbeat.INTERVAL,
        "runs.tasks.compact_rollups": timedelta(seconds=5),
        "runs.bulk.tasks.sweep": timedelta(seconds=5),
        "runs.tasks.sample_backlog": timedelta(seconds=10),
        "runs.tasks.forget_old_minutes": timedelta(hours=1),
        "sources.traces.tasks.attend_to_due_runs": timedelta(seconds=2),
        "sources.traces.tasks.forget_unused_functions": timedelta(minutes=5),
        "insights.tasks.forget_old_queries": timedelta(minutes=10),
        "engine.tasks.forget_full_buckets": timedelta(minutes=10),
        "engine.tasks.forget_unheard_announcements": timedelta(hours=1),
    }.items()
}
