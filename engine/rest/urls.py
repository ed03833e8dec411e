from django.urls import path

from engine.rest import apps, cancellations, events, runs, signals

urlpatterns = [
    path("dev", apps.dev_probe),
    path("fn/register", apps.register),
    path("invoke/<path:slug>", apps.invoke),
    path("v0/runs/<run_id>/batch", runs.run_events),
    path("v0/runs/<run_id>/actions", runs.run_steps),
    path("v1/apps/<path:app_name>/functions", apps.app_functions),
    path("v1/events", events.event_list),
    path("v1/events/<event_id>", events.one_event),
    path("v1/events/<event_id>/runs", events.event_runs),
    path("v1/runs/<run_id>", runs.one_run),
    path("v1/runs/<run_id>/jobs", runs.jobs),
    path("v1/runs/<run_id>/metadata", runs.add_metadata),
    path("v1/signals", signals.send_signal),
    path("v1/cancellations", cancellations.cancellations),
    path("v1/cancellations/<rule_id>", cancellations.one_cancellation),
]
