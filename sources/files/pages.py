"""Files in and out of the console."""

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from access.models import Role
from access.rules import ScopedRequest, requires_role
from sources.files.importing import Imported, import_files, path_to_runs
from sources.native.download import download_run
from ui.fragments import go_to

MOST_UPLOAD_BYTES = 256 * 2**20


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def import_page(request: ScopedRequest) -> HttpResponse:
    imported = Imported()
    if request.method == "POST":
        files = [(upload.name or "", upload.file) for upload in request.FILES.getlist("files") if upload.file]
        imported = import_files(request.actor(), files, MOST_UPLOAD_BYTES)
        if not files:
            imported.problems.append("Choose at least one file.")
        if imported.expired:
            imported.problems.append(imported.expired)
        if not imported.problems:
            return go_to(request, imported.path)
    limits = {"most_mib": MOST_UPLOAD_BYTES // 2**20, "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES}
    context = {"imported": imported, **limits}
    return render(request, "files/import.html", context, status=400 if imported.problems else 200)


@requires_role(Role.VIEWER)
@require_GET
def imported_runs(request: ScopedRequest, import_id: str) -> HttpResponse:
    """Where the audit log leads."""
    return redirect(path_to_runs(request.environment, import_id))


@requires_role(Role.VIEWER)
@require_GET
def export_run(request: ScopedRequest, run_id: str) -> HttpResponse:
    return download_run(request.environment, run_id)  # type: ignore[return-value]
