from django.urls import path

from console.retention import pages

urlpatterns = [
    path("storage/", pages.storage, name="storage"),
    path("storage/retention/", pages.change_retention, name="change-retention"),
]
