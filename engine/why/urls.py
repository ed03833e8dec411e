from django.urls import path

from engine.why import pages

urlpatterns = [path("runs/<run_id>/deliver/", pages.deliver, name="deliver")]
