"""The panels that other pages load, and the buttons on them."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from engine.models import Probe
from engine.routing.backfills import backfill
from engine.syncing.watching import served_apps, want_probe
from insights.diagnoses.attention import diagnose_app, diagnose_function, needing_attention
from insights.diagnoses.cron import timeline_link
from runs.lookups import get_function
from runs.pages.acting import actor_of, shows_refusal
from ui.forms import MomentField

_SHOWN = 7


@requires_role(Role.VIEWER)
@require_GET
def attention(request: ScopedRequest) -> HttpResponse:
    found = needing_attention(request.environment)
    shown = found if "all" in request.GET or len(found) <= _SHOWN + 1 else found[:_SHOWN]
    context = {"diagnoses": shown, "total": len(found), "more": len(found) - len(shown)}
    # Whoever is connecting a first app is watching for the answer.
    context["poll_seconds"] = 10 if request.environment.runs.exists() else 2
    return render(request, "diagnoses/_attention.html", context)


@requires_role(Role.VIEWER)
@require_GET
def of_function(request: ScopedRequest, function_id: int) -> HttpResponse:
    found = diagnose_function(request.environment, get_function(request.environment, function_id))
    return render(request, "diagnoses/_list.html", {"diagnoses": found})


@requires_role(Role.VIEWER)
@require_GET
def of_app(request: ScopedRequest, app_id: int) -> HttpResponse:
    app = get_object_or_404(request.environment.apps, id=app_id)
    probe = Probe.objects.filter(app=app, app__in=served_apps(), url=app.url).first()
    return render(request, "diagnoses/_app.html", {"diagnoses": diagnose_app(request.environment, app), "probe": probe})


@requires_role(Role.OPERATOR)
@require_POST
@shows_refusal("Not backfilled")
def backfill_ticks(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    since, until = (MomentField().clean(request.POST.get(edge)) for edge in ("since", "until"))
    backfill(actor_of(request), function, since, until)
    return redirect(timeline_link(request.environment, function, until).href)


@requires_role(Role.OPERATOR)
@require_POST
def probe(request: ScopedRequest, app_id: int) -> HttpResponse:
    """A worker asks the app, and the page shows the answer when it has come."""
    want_probe(get_object_or_404(request.environment.apps, id=app_id))
    return redirect("app", request.environment.name, app_id)
