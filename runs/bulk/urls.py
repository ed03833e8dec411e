from django.urls import path

from runs.bulk import pages

urlpatterns = [
    path("", pages.action_list, name="bulk-actions"),
    path("count/", pages.count, name="bulk-count"),
    path("draft/", pages.draft, name="bulk-draft"),
    path("<action_id>/", pages.action_page, name="bulk"),
    path("<action_id>/start/", pages.start, name="bulk-start"),
    path("<action_id>/stop/", pages.stop, name="bulk-stop"),
]
