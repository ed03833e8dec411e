from django.urls import path

from insights.workbench import pages, results, saved

urlpatterns = [
    path("", pages.workbench, name="insights"),
    path("seen/", pages.seen_lately, name="insights-seen"),
    path("history/clear/", pages.clear_history, name="insights-clear"),
    path("run/", results.run, name="insights-run"),
    path("cancel/", results.cancel, name="insights-cancel"),
    path("results/<entry_id>/", results.show, name="result"),
    path("results/<entry_id>/cells/<int:row>/<int:place>/", results.cell, name="result-cell"),
    path("results/<entry_id>/download/", results.download, name="result-download"),
    path("results/<entry_id>/bulk/", results.draft_bulk, name="result-bulk"),
    path("saved/", saved.create, name="query-create"),
    path("saved/<query_id>/", pages.workbench, name="query"),
    path("saved/<query_id>/update/", saved.update, name="query-update"),
    path("saved/<query_id>/rename/", saved.rename, name="query-rename"),
    path("saved/<query_id>/delete/", saved.delete_own, name="query-delete"),
    path("saved/<query_id>/delete-shared/", saved.delete_shared, name="query-delete-shared"),
]
