"""The ledger of a runs filter or of one run, and dismissing from either."""

from dataclasses import replace

from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods

from access.audit import LONGEST_REASON
from access.models import Role
from access.rules import ScopedRequest, requires_role
from db.queries import snapshot
from events.payloads import storable
from runs.control import Refused
from runs.errors.dismissals import Scope, dismiss, undo_dismissal
from runs.errors.sentences import Sentence
from runs.filters import RunFilter
from runs.ledger import Recovery, ledger_of
from runs.lookups import one_run
from runs.pages.acting import seen_at_of
from ui.filters import InvalidFilter, filters_in_words


@requires_role(Role.VIEWER)
@require_GET
def ledger_fragment(request: ScopedRequest) -> HttpResponse:
    """It counts every state whichever one the list shows, so that its numbers lead from one to another."""
    query = request.GET.copy()
    shown = query.pop("recovery", [""])[-1]
    query["status"] = "failed"
    filters = RunFilter(query, request.environment)
    sentence = Sentence(filters.ledger(), reverse("runs", args=[request.environment.name]), filters.scope_query)
    return render(request, "ledger/_of_filter.html", {"sentence": sentence, "shown": shown})


@requires_role(Role.VIEWER)
@require_GET
@snapshot()
def recovery_fragment(request: ScopedRequest, run_id: str) -> HttpResponse:
    return render(request, "ledger/_of_run.html", {"run": one_run(request.environment, run_id).for_table().get()})


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def dismiss_page(request: ScopedRequest, run_id: str = "", undo: bool = False) -> HttpResponse:
    """For one run, or for the runs filter in the address."""
    environment, note = request.environment, storable(request.POST.get("note", "")).strip()
    scope = Scope.of_run(environment, run_id) if run_id else Scope.of_filter(environment, request.GET)
    # What failed after the count was shown is left alone.
    seen_at = seen_at_of(request) or timezone.now()
    scope = replace(scope, runs=scope.runs.filter(ended_at__lte=seen_at))
    back = reverse("run", args=[environment.name, run_id]) if run_id else _page_of(environment.name, request.GET)
    problem, status = "", 200
    if request.method == "POST":
        try:
            (undo_dismissal if undo else dismiss)(request.actor(note), scope)
            return redirect(back)
        except InvalidFilter as error:
            problem, status = error.problems[0][1], 400
        except Refused:
            status = 409  # the page says that nothing is left
    ledger = ledger_of(scope.runs)
    context = {
        "undo": undo,
        "count": ledger.counts[Recovery.DISMISSED] if undo else ledger.unrecovered,
        "chosen": [("run", run_id)] if run_id else filters_in_words(request.GET),
        "longest": LONGEST_REASON,
    }
    form = {"note": note, "problem": problem, "seen_at": seen_at, "back": back}
    return render(request, "ledger/dismiss.html", context | form, status=status)


def _page_of(environment: str, query: QueryDict) -> str:
    rest = query.copy()
    groups = rest.pop("error_group", None)
    if groups and rest.keys() <= {"last", "since", "until"}:
        return reverse("error", args=[environment, groups[0]], query=rest or {"last": "all"})
    return reverse("runs", args=[environment], query=query)
