"""Running a query from the page, and all that can then be done with its result."""

from typing import Any

from django.db import transaction
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from insights.charts.choices import Choice, Columns
from insights.charts.of_result import chart_of
from insights.models import PastQuery
from insights.queries.cancelling import cancel_query
from insights.queries.errors import Cancelled, QueryError
from insights.queries.limits import MAX_QUERY_CHARACTERS
from insights.queries.results import Result
from insights.queries.running import run_query
from insights.queries.writers import as_csv, as_json
from insights.workbench import history
from insights.workbench.chosen_runs import has_runs, run_ids_in
from insights.workbench.owners import owner_of, remember_owner
from insights.workbench.tables import table_of
from insights.workbench.text import as_in_editor
from runs.bulk import lifecycle
from runs.bulk.scope import read_verb, runs_by_id
from runs.control import Refused
from ui.filters import InvalidFilter
from ui.formats import counted
from ui.json_tree import view_json
from ui.responses import attachment


@requires_role(Role.VIEWER)
@require_POST
def run(request: ScopedRequest) -> HttpResponse:
    sql, choice = as_in_editor(request.POST.get("sql", "")), Choice.read(QueryDict(request.POST.get("chart")))
    context: dict[str, Any]
    try:
        result = run_query(request.environment, sql, _token(request), timezone.get_current_timezone_name())
    except QueryError as error:
        context = {"error": error, "is_cancelled": isinstance(error, Cancelled), "choice": choice}
        if sql.strip() and len(sql) <= MAX_QUERY_CHARACTERS:
            context["past"] = history.record(request, sql, "Cancelled" if context["is_cancelled"] else "Failed")
    else:
        summary = counted(len(result.rows), "row") + ", truncated" * result.truncated
        context = about_result(request, history.record(request, sql, summary, result), result, choice)
    context["history"] = history.listed_history(request)
    status = 400 if "error" in context else 200
    return remember_owner(request, render(request, "insights/_after_running.html", context, status=status))


@requires_role(Role.VIEWER)
@require_POST
def cancel(request: ScopedRequest) -> HttpResponse:
    cancel_query(request.environment, _token(request))
    return HttpResponse(status=204)


def _token(request: ScopedRequest) -> str:
    token = request.POST.get("token", "")
    return token and f"{owner_of(request)} {token}"


@requires_role(Role.VIEWER)
@require_GET
def show(request: ScopedRequest, entry_id: str) -> HttpResponse:
    """Another page of the table, or another chart."""
    context = about_result(request, *history.get_result(request, entry_id), Choice.read(request.GET))
    return render(request, "insights/_results.html", context)


def about_result(request: ScopedRequest, entry: PastQuery, result: Result, choice: Choice) -> dict[str, Any]:
    columns = Columns(result)
    context: dict[str, Any] = {"past": entry, "result": result, "choice": choice, "columns": columns}
    if choice.view != "table" and columns.can_be_charted:
        context["chart"] = chart_of(columns, choice)
    else:
        context["table"] = table_of(request.environment, result, request.GET.get("page"))
    if has_runs(result):
        try:
            context["run_count"] = len(run_ids_in(result))
        except Refused as refusal:
            context["no_bulk"] = str(refusal)
    return context


@requires_role(Role.VIEWER)
@require_GET
def cell(request: ScopedRequest, entry_id: str, row: int, place: int) -> HttpResponse:
    """One value in full. Its row and column count from 1."""
    _, result = history.get_result(request, entry_id)
    if not (0 < row <= len(result.rows) and 0 < place <= len(result.columns)):
        raise Http404("The result has no such cell.")
    column, text = result.columns[place - 1], result.rows[row - 1][place - 1] or ""
    tree = view_json(text).get("tree") if column.kind == "json" or text.startswith(("{", "[")) else None
    context = {"column": column, "row": row, "text": text, "tree": tree, "is_cut": (row - 1, place - 1) in result.cut}
    return render(request, "insights/_cell.html", context)


@requires_role(Role.VIEWER)
@require_POST
def download(request: ScopedRequest, entry_id: str) -> HttpResponse:
    entry, result = history.get_result(request, entry_id)
    # A CSV file has no other place in which to say that it is not whole.
    name = f"insights-{timezone.localtime(entry.created_at):%Y-%m-%d-%H%M%S}{'-truncated' * result.truncated}"
    match request.POST.get("format"):
        case "csv":
            return attachment(as_csv(result), f"{name}.csv", "text/csv; charset=utf-8")
        case "json":
            return attachment(as_json(result), f"{name}.json", "application/json")
    raise InvalidFilter([("format", "Choose csv or json.")])


@requires_role(Role.OPERATOR)
@require_POST
@transaction.atomic
def draft_bulk(request: ScopedRequest, entry_id: str) -> HttpResponse:
    """The ids come from the kept result, so they are those that were shown, however the data has changed."""
    environment, (entry, result) = request.environment, history.get_result(request, entry_id)
    try:
        runs = runs_by_id(environment, run_ids_in(result))
    except Refused as refusal:
        raise InvalidFilter([("result", str(refusal))]) from None
    action = lifecycle.draft(request.actor(), read_verb(request.POST), runs)
    action.sql = entry.sql
    action.save(update_fields=["sql"])
    return redirect("bulk", environment.name, action.id)
