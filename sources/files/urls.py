from django.urls import path

from sources.files import pages

urlpatterns = [
    path("runs/import/", pages.import_page, name="import"),
    path("runs/import/<slug:import_id>/", pages.imported_runs, name="imported"),
    path("runs/<run_id>/export/", pages.export_run, name="run-export"),
]
