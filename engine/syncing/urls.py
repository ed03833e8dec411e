from django.urls import path

from engine.syncing import pages

urlpatterns = [
    path("sync/", pages.sync, name="sync-url"),
    path("<int:app_id>/sync/", pages.sync, name="sync-app"),
    path("<int:app_id>/remove/", pages.remove, name="remove-app"),
]
