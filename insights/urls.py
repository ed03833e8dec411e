from django.urls import path

from insights import pages
from insights.charts import library

urlpatterns = [
    path("", pages.dashboard, name="home"),
    path("functions/<int:function_id>/", pages.dashboard, name="function"),
    path("charts/<name>/", pages.chart_table, name="chart"),
    path(library.PATH, library.script, name="plotly"),
]
