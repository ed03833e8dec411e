"""Saving a query, and changing a saved one. Only its owner may, though an admin may delete one that is shared."""

from django import forms
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import reswap, retarget

from access.models import Role
from access.rules import ScopedRequest, requires_role
from insights.charts.choices import Choice
from insights.models import SavedQuery
from insights.queries.limits import MAX_QUERY_CHARACTERS
from insights.workbench.owners import owner_of
from insights.workbench.text import SqlField
from ui.lookups import first_or_404

LONGEST_NAME = 120


class NameForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME, error_messages={"required": "Give the query a name."})
    is_shared = forms.BooleanField(required=False)


class ContentForm(forms.Form):
    sql = SqlField(max_length=MAX_QUERY_CHARACTERS)
    chart = forms.CharField(required=False)

    def clean_chart(self) -> str:
        return Choice.read(QueryDict(self.cleaned_data["chart"])).query


class NewForm(NameForm, ContentForm):
    pass


def visible_queries(request: ScopedRequest) -> QuerySet[SavedQuery]:
    return request.environment.saved_queries.filter(Q(owner=owner_of(request)) | Q(is_shared=True))


def get_query(queries: QuerySet[SavedQuery], query_id: str) -> SavedQuery:
    return first_or_404(
        queries.filter(id=query_id),
        "There is no such saved query. It may have been deleted, or belong to someone else.",
    )


def about_saved(request: ScopedRequest, query: SavedQuery | None) -> dict[str, object]:
    """For the page's heading and its list of saved queries."""
    return {
        "saved": query,
        "is_own": query is not None and query.owner == owner_of(request),
        "saved_queries": visible_queries(request).defer("sql").order_by("is_shared", Lower("name")),
        "longest_name": LONGEST_NAME,
    }


@requires_role(Role.VIEWER)
@require_POST
def create(request: ScopedRequest) -> HttpResponse:
    return _save(request, SavedQuery(environment=request.environment, owner=owner_of(request)), NewForm, "Save")


@requires_role(Role.VIEWER)
@require_POST
@transaction.atomic
def update(request: ScopedRequest, query_id: str) -> HttpResponse:
    return _save(request, _lock(request, query_id, owner=owner_of(request)), ContentForm, "Update")


@requires_role(Role.VIEWER)
@require_POST
@transaction.atomic
def rename(request: ScopedRequest, query_id: str) -> HttpResponse:
    return _save(request, _lock(request, query_id, owner=owner_of(request)), NameForm, "Rename")


@requires_role(Role.VIEWER)
@require_POST
@transaction.atomic
def delete_own(request: ScopedRequest, query_id: str) -> HttpResponse:
    return _delete(request, _lock(request, query_id, owner=owner_of(request)))


@requires_role(Role.ADMIN)
@require_POST
@transaction.atomic
def delete_shared(request: ScopedRequest, query_id: str) -> HttpResponse:
    """Otherwise one whose owner has gone would stay for ever."""
    return _delete(request, _lock(request, query_id, is_shared=True))


def _lock(request: ScopedRequest, query_id: str, **conditions: object) -> SavedQuery:
    return get_query(request.environment.saved_queries.filter(**conditions).select_for_update(), query_id)


@transaction.atomic
def _save(request: ScopedRequest, query: SavedQuery, form_class: type[forms.Form], verb: str) -> HttpResponse:
    form, was_shared, old_name = form_class(request.POST), query.is_shared, query.name
    if not form.is_valid():
        response = render(request, "insights/_problems.html", {"form": form}, status=400)
        return reswap(retarget(response, f"#{verb.lower()}-problems"), "innerHTML")
    vars(query).update(form.cleaned_data)
    query.save()
    # Everyone reads the audit log, so it has only what was shared, under the name that it was shared by.
    if query.is_shared:
        _record(request, verb if was_shared else "Share", query.name, [("query", query.id)])
    elif was_shared:
        _record(request, "Unshare", old_name, [])
    return render(request, "insights/_after_saving.html", about_saved(request, query))


def _delete(request: ScopedRequest, query: SavedQuery) -> HttpResponse:
    if query.is_shared:
        _record(request, "Delete", query.name, [])
    query.delete()
    return redirect("insights", request.environment.name)


def _record(request: ScopedRequest, verb: str, name: str, links: list[tuple[str, object]]) -> None:
    request.actor().record(f"{verb.lower()} query", f'{verb} the query "{name}"', links)
