from django.urls import path

from sources.temporal.namespaces import pages

urlpatterns = [
    path("apps/temporal/", pages.namespace_list, name="namespaces"),
    path("apps/temporal/new/", pages.edit, name="add-namespace"),
    path("apps/temporal/<int:namespace_id>/", pages.edit, name="edit-namespace"),
    path("apps/temporal/<int:namespace_id>/remove/", pages.remove, name="remove-namespace"),
    path("apps/<int:app_id>/temporal/", pages.app_panel, name="app-namespace"),
]
