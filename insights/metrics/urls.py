from django.urls import include, path

from insights.metrics import pages

_settings = [
    path("", pages.settings_page, name="metrics-settings"),
    path("datadog/", pages.save, name="save-datadog"),
    path("datadog/remove/", pages.remove, name="remove-datadog"),
]
urlpatterns = [
    path("metrics", pages.metrics, name="metrics"),
    path("env/<slug:environment>/settings/metrics/", include(_settings)),
]
