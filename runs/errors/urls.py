from django.urls import path

from runs.errors import ledger_pages, pages

urlpatterns = [
    path("errors/", pages.error_list, name="errors"),
    path("errors/ledger/", ledger_pages.ledger_fragment, name="ledger"),
    path("errors/dismiss/", ledger_pages.dismiss_page, name="dismiss"),
    path("errors/undismiss/", ledger_pages.dismiss_page, {"undo": True}, name="undismiss"),
    path("errors/<group_id>/", pages.group_page, name="error"),
    path("runs/<run_id>/recovery/", ledger_pages.recovery_fragment, name="recovery"),
    path("runs/<run_id>/dismiss/", ledger_pages.dismiss_page, name="dismiss-run"),
    path("runs/<run_id>/undismiss/", ledger_pages.dismiss_page, {"undo": True}, name="undismiss-run"),
]
