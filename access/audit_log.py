"""Reading the audit log."""

from datetime import datetime

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET
from ninja import Field, Router, Schema

from access.api import VIEWER
from access.models import Role
from access.rules import ScopedRequest, requires_role
from ui.paging import keyset_page

router = Router(auth=VIEWER)


class EntryOut(Schema):
    created_at: datetime
    actor: str
    verb: str
    summary: str
    reason: str
    links: list[tuple[str, str]] = Field(description="Each is a kind of thing, such as run or bulk, and its id.")


class EntryList(Schema):
    items: list[EntryOut]
    next: str | None


@router.get("audit", response=EntryList)
def list_entries(request: ScopedRequest, cursor: str = "") -> object:
    """Newest first."""
    return keyset_page(request.environment.audit_entries.all(), "created_at", cursor)


@requires_role(Role.VIEWER)
@require_GET
def audit_page(request: ScopedRequest) -> HttpResponse:
    page = keyset_page(request.environment.audit_entries.all(), "created_at", request.GET.get("cursor"))
    return render(request, "bulk/audit.html", {"page": page})
