from django.urls import path

from engine.rest import views

urlpatterns = [
    path("fn/register", views.register),
    path("v1/events/<event_id>/runs", views.event_runs),
]
