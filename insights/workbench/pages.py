"""The page itself. Opening it never runs a query: its script does that, by POST."""

from typing import Any

from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_GET, require_POST
from msgspec import to_builtins

from access.models import Role
from access.policy import EDITOR_POLICY
from access.rules import ScopedRequest, requires_role
from insights.charts.choices import Choice
from insights.models import PastQuery, SavedQuery
from insights.queries import catalogue, confinement
from insights.queries.errors import Off
from insights.queries.templates import TEMPLATES
from insights.workbench.history import kept_result, listed_history, own_history
from insights.workbench.owners import remember_owner
from insights.workbench.results import about_result
from insights.workbench.saved import about_saved, get_query, visible_queries
from insights.workbench.text import as_in_editor
from insights.workbench.vocabulary import values_by_column
from runs.bulk.reports import get_action


@requires_role(Role.VIEWER)
@require_GET
def workbench(request: ScopedRequest, query_id: str | None = None) -> HttpResponse:
    try:
        confinement.check(request.environment)
    except Off as off:
        return render(request, "insights/off.html", {"off": off})
    saved = get_query(visible_queries(request), query_id) if query_id else None
    views = catalogue.views()
    context = {
        "views": views,
        "schema": to_builtins(views),
        "templates": TEMPLATES,
        "history": listed_history(request),
        **about_saved(request, saved),
        **_opening(request, saved),
    }
    response = render(request, "insights/workbench.html", context)
    response["Content-Security-Policy"] = EDITOR_POLICY
    return remember_owner(request, response)


def _opening(request: ScopedRequest, saved: SavedQuery | None) -> dict[str, Any]:
    """What the address puts in the editor and under it. `is_stored` lets the script run it at once."""
    asked, choice = request.GET, Choice.read(request.GET)
    if "sql" in asked:
        return {"sql": as_in_editor(asked["sql"]), "choice": choice}
    if "result" in asked and (entry := own_history(request).filter(id=asked["result"]).first()):
        return _reopened(request, entry, choice)
    if "bulk" in asked:
        action = get_action(request.environment, asked["bulk"])
        entry = own_history(request).filter(sql=action.sql, created_at__lte=action.created_at).first()
        return _reopened(request, entry, choice) if entry else {"sql": action.sql, "choice": choice}
    if saved:
        return {"sql": saved.sql, "choice": Choice.read(QueryDict(saved.chart)), "is_stored": True}
    if "template" in asked:
        template = next((one for one in TEMPLATES if one.slug == asked["template"]), None)
        if template is None:
            raise Http404(f"There is no template named {asked['template']}.")
        return {"sql": template.sql, "choice": choice, "is_stored": True}
    return {"sql": "", "choice": choice, "is_unknown": "result" in asked}


def _reopened(request: ScopedRequest, entry: PastQuery, choice: Choice) -> dict[str, Any]:
    result = kept_result(entry)
    shown = {"past": entry, "choice": choice} if result is None else about_result(request, entry, result, choice)
    return {"sql": entry.sql, **shown}


@requires_role(Role.VIEWER)
@require_GET
@gzip_page
def seen_lately(request: ScopedRequest) -> HttpResponse:
    """Payload keys and names. They come after the page, since finding them means reading events."""
    keys = catalogue.payload_keys(request.environment)
    seen = {
        "keys": [{"path": key.path, "expression": key.expression} for key in keys],
        "values": values_by_column(request.environment),
    }
    return render(request, "insights/_payload_keys.html", {"keys": keys, "seen": seen})


@requires_role(Role.VIEWER)
@require_POST
def clear_history(request: ScopedRequest) -> HttpResponse:
    own_history(request).delete()
    return render(request, "insights/_history.html")
