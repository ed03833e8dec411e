from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role
from runs.models import Sync
from ui.fragments import wants_fragment

_SYNCS_SHOWN = 30


@requires_role(Role.VIEWER)
@require_GET
def app_list(request: ScopedRequest) -> HttpResponse:
    syncs = Sync.objects.filter(environment=request.environment)
    function_count = Count("functions", filter=Q(functions__archived_at=None))
    context = {
        "apps": request.environment.apps.annotate(function_count=function_count).order_by("name"),
        "syncs": syncs.select_related("app").order_by("-id")[:_SYNCS_SHOWN],
        "failing_syncs": syncs.failing(),
    }
    return render(request, "apps/_content.html" if wants_fragment(request) else "apps/list.html", context)
