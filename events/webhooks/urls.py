from django.urls import path

from events.webhooks import pages

urlpatterns = [
    path("", pages.webhook_list, name="webhooks"),
    path("new/", pages.create, name="create-webhook"),
    path("<int:webhook_id>/replace-url/", pages.replace, name="replace-webhook-url"),
    path("<int:webhook_id>/delete/", pages.delete, name="delete-webhook"),
]
