"""Reading the audit log."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.views.decorators.http import require_GET
from django_filters import CharFilter
from ninja import Field, Router, Schema

from access.api import VIEWER
from access.models import AuditEntry, Role
from access.rules import ScopedRequest, requires_role
from runs.api.parameters import LIMIT, describe_filters
from runs.models import BulkAction, BulkItem
from ui.filters import NameFilter, RangeFilterSet
from ui.lists import render_list
from ui.paging import keyset_page
from ui.schemas import Listed

router = Router(auth=VIEWER)


class AuditFilter(RangeFilterSet):
    q = CharFilter(method="by_text", help_text="Part of who acted, of what they did, or of why.")
    actor = NameFilter(help_text="Who acted, as the log names them.")
    verb = NameFilter(help_text="What they did, such as replay or create key.")
    run = CharFilter(method="by_run", help_text="A run's id. Bulk actions that took the run in count too.")

    def by_text(self, entries: QuerySet[AuditEntry], _: str, text: str) -> QuerySet[AuditEntry]:
        return entries.filter(Q(actor__icontains=text) | Q(summary__icontains=text) | Q(reason__icontains=text))

    def by_run(self, entries: QuerySet[AuditEntry], _: str, run_id: str) -> QuerySet[AuditEntry]:
        items = BulkItem.objects.filter(action=OuterRef("id"), run=run_id, skip_reason=None)
        actions = BulkAction.objects.filter(Exists(items), started_at__isnull=False).values_list("id", flat=True)
        links = [["run", run_id], *(["bulk", action_id] for action_id in actions)]
        return entries.filter(Q(*(("links__contains", [link]) for link in links), _connector=Q.OR))

    def filter_queryset(self, queryset: QuerySet[AuditEntry]) -> Any:
        return super().filter_queryset(queryset).filter(**self.range.lookups("created_at"))


class EntryOut(Schema):
    created_at: datetime
    actor: str
    verb: str
    summary: str
    reason: str
    links: list[tuple[str, str]] = Field(description="Each is a kind of thing, such as run or bulk, and its id.")


@router.get("audit", response=Listed[EntryOut], openapi_extra=describe_filters(AuditFilter))
def list_entries(request: ScopedRequest, cursor: str = "", limit: int = LIMIT) -> object:
    """Newest first."""
    entries = AuditFilter(request.GET, request.environment.audit_entries.all()).matches("cursor", "limit")
    return keyset_page(entries, "created_at", cursor, limit)


@requires_role(Role.VIEWER)
@require_GET
def audit_page(request: ScopedRequest) -> HttpResponse:
    """A site admin also sees what belongs to no environment."""
    readable = Q(environment=request.environment) | (Q(environment=None) if request.user.is_superuser else Q())
    filters = AuditFilter(request.GET, AuditEntry.objects.filter(readable), default_last="30d")

    def load() -> dict[str, Any]:
        return {"page": keyset_page(filters.matches("cursor"), "created_at", request.GET.get("cursor"))}

    return render_list(request, "access/audit", filters, load, poll_seconds=10)
