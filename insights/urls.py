from django.urls import path

from insights import pages

urlpatterns = [
    path("", pages.dashboard, name="home"),
    path("functions/<int:function_id>/", pages.dashboard, name="function"),
    path("charts/<name>/", pages.chart_table, name="chart"),
]
