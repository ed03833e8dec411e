from django.urls import path

from sources.temporal.pages import actions, history

urlpatterns = [
    path("runs/<run_id>/terminate/", actions.terminate, name="temporal-terminate"),
    path("runs/<run_id>/signal/", actions.signal, name="temporal-signal"),
    path("runs/<run_id>/query/", actions.query, name="temporal-query"),
    path("runs/<run_id>/history/", history.download, name="temporal-history"),
    path("runs/<run_id>/history/<int:event_id>/", history.event, name="temporal-event"),
]
