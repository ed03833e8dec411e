from django.urls import path

from insights.diagnoses import pages

urlpatterns = [
    path("attention/", pages.attention, name="attention"),
    path("functions/<int:function_id>/why/", pages.of_function, name="function-why"),
    path("functions/<int:function_id>/backfill/", pages.backfill_ticks, name="backfill"),
    path("apps/<int:app_id>/why/", pages.of_app, name="app-why"),
    path("apps/<int:app_id>/probe/", pages.probe, name="probe-app"),
]
