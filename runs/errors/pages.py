"""The Errors page, and each group's own."""

from dataclasses import dataclass
from typing import Any

from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_GET

from access.models import Environment, Role
from access.rules import ScopedRequest, requires_role
from db.queries import snapshot
from runs.error_chain import Error, read_chain
from runs.errors.filters import ErrorFilter
from runs.errors.groups import Group, find_cause, list_groups, survey_one
from runs.errors.sentences import Sentence
from runs.filters import RunFilter
from runs.ledger import with_recovery
from runs.models import Attempt, Dismissal, Failure, Run
from runs.pages.scope import scope_choices
from runs.why.holdups import load_holdups
from ui.filters import RangeFilterSet
from ui.fragments import wants_fragment
from ui.lists import DEFAULT_LAST, render_list, rows_on_screen
from ui.periods import Window
from ui.sparklines import sparkline

_GROUPS_SHOWN = 25  # their rows are twice as tall as those of other lists


@dataclass(frozen=True)
class Row:
    group: Group
    sparkline: str
    sentence: Sentence

    @classmethod
    def of(cls, group: Group, runs_url: str, window: Window) -> "Row":
        query = urlencode({"error_group": group.cause.id, **window.query()})
        return cls(group, sparkline(group.trend, group.trend), Sentence(group.ledger, runs_url, query))

    @property
    def retrying_query(self) -> str:
        return f"{self.sentence.query}&status=retrying"


@requires_role(Role.VIEWER)
@require_GET
@snapshot()
def error_list(request: ScopedRequest) -> HttpResponse:
    environment = request.environment
    filters, runs_url = ErrorFilter(request.GET, environment, DEFAULT_LAST), reverse("runs", args=[environment.name])

    def load() -> dict[str, Any]:
        survey, page = list_groups(filters, request.GET.get("cursor"), _GROUPS_SHOWN)
        # A group that only had retries leaves the list when they succeed, but its row is still on the reader's screen.
        watched = {row.removeprefix("group-") for row in rows_on_screen(request)}
        return {
            "page": page,
            "rows": [Row.of(group, runs_url, survey.window) for group in page.items],
            "calmed": watched - survey.retrying.keys() - {group.cause.id for group in page.items},
        }

    return render_list(request, "errors", filters, load, **scope_choices(environment))


@requires_role(Role.VIEWER)
@require_GET
@snapshot()
def group_page(request: ScopedRequest, group_id: str) -> HttpResponse:
    environment, cause = request.environment, find_cause(request.environment, group_id)
    if cause is None:
        # A group that only had retries is gone once they succeed, perhaps while its page is open.
        if wants_fragment(request):
            return render(request, "errors/group/_gone.html")
        raise Http404(f"No run in {environment.name} has failed, or is retrying, in the error group {group_id}.")
    filters = RangeFilterSet(request.GET, Run.objects.none(), DEFAULT_LAST)

    def load() -> dict[str, Any]:
        filters.matches("cursor")
        survey, group = survey_one(environment, cause, filters.range)
        row = Row.of(group, reverse("runs", args=[environment.name]), survey.window)
        runs = RunFilter(QueryDict(row.sentence.query), environment)
        page = runs.page(request.GET.get("cursor"))
        watched_ids = rows_on_screen(request) - {run.id for run in page.items}
        watched = list(with_recovery(runs.queryset.filter(id__in=watched_ids).for_table()))
        _describe(page.items + watched)
        figures = {"row": row, "group": group, "outside": survey.unrecovered_outside(group)}
        return {"page": page, "watched": watched, **figures, **_example(environment, group_id)}

    return render_list(request, "errors/group", filters, load, cause=cause)


def _describe(runs: list[Run]) -> None:
    """Gives each its `holdup` and its `dismissal`."""
    stopped_at, dismissals = load_holdups(runs), Dismissal.objects.in_bulk({run.chain_id for run in runs})
    for run in runs:
        vars(run).update(holdup=stopped_at.get(run.id), dismissal=dismissals.get(run.chain_id))


def _example(environment: Environment, group_id: str) -> dict[str, Any]:
    """The group's first failure, which stays the same while someone reads it."""
    first = Failure.objects.filter(environment=environment, error_group=group_id).earliest("failed_at")
    own = Attempt.objects.filter(pk=first.pk) if first.number else Run.objects.filter(id=first.run_id)
    text, error_type, message = own.values_list("error", "error_type", "error_message").get()
    errors = read_chain(text) if text else [Error(error_type or "", message or "")]
    return {"example": first, "errors": errors}
