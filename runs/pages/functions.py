"""The tabs of a function's page that need no charts."""

from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events import payloads
from events.models import Event
from events.store import EventRefused
from runs.actions.audited import invoke_function
from runs.actions.many import why_not_invoke
from runs.control import Refused, Unreachable, control_for
from runs.events.effects import with_runs
from runs.lookups import get_function
from runs.models import Function, Run, Status, Tick
from runs.pages.acting import actor_of, request_id_of
from ui.forms import MomentField
from ui.lookups import first_or_404
from ui.paging import PAGE_SIZE
from ui.periods import DAY
from ui.responses import json_download


@requires_role(Role.VIEWER)
@require_GET
def configuration(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    # Without its entry point, whose URL may hold a password.
    registered = payloads.encode({key: value for key, value in function.config.items() if key != "steps"})
    if "download" in request.GET:
        return json_download(registered, f"function-{function.id}.json")
    context = {"function": function, "settings": control_for(function.app.source).describe(function)}
    return render(request, "functions/configuration.html", {**context, "registered": registered})


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def invoke(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    payload, error, status = request.POST.get("payload"), None, 200
    control = control_for(function.app.source)
    form = control.invoke_settings(function, request.POST.dict() or None)
    context = {"function": function, "why_not": why_not_invoke(function), "wording": control.wording, "settings": form}
    request_id = request_id_of(request, "event_id")
    if request.method == "POST":
        try:
            actor, settings = actor_of(request), request.POST.dict()
            event_id = invoke_function(actor, function, payload or "", Event.Origin.CONSOLE, request_id, settings)
            return redirect(reverse("event", args=[request.environment.name, event_id], query={"follow": 1}))
        except (EventRefused, Refused) as refusal:
            error, status = str(refusal), refusal.status if isinstance(refusal, Unreachable) else 400
    elif like := request.GET.get("like"):
        payload = _payload_of(function, like)
    examples = {} if function.has_schedule else _examples(function)
    typed = {"payload": payload or "{}", "error": error, "event_id": request_id, "examples": examples}
    return render(request, "functions/invoke.html", context | typed, status=status)


@requires_role(Role.VIEWER)
@require_GET
def tick_list(request: ScopedRequest, function_id: int) -> HttpResponse:
    function = get_function(request.environment, function_id)
    ticks = function.ticks.prefetch_related(Prefetch("event", with_runs(Event.objects.for_table())))
    until, cursor = MomentField(required=False).clean(request.GET.get("until")), request.GET.get("cursor")
    page = (ticks.filter(due_at__lte=until) if until else ticks).page(cursor, PAGE_SIZE)
    is_older = bool(until or cursor)
    context = {"function": function, "page": page, "is_older": is_older}
    context["coming"] = [] if is_older else _coming_ticks(function)
    return render(request, "functions/ticks.html", context)


def _examples(function: Function) -> dict[str, str]:
    """The ids of runs whose payloads are worth starting from, by what each is."""
    runs = Run.objects.filter(environment=function.app.environment_id, function=function, event__isnull=False)
    runs = runs.order_by("-queued_at")
    failed = runs.filter(status=Status.FAILED, queued_at__gt=timezone.now() - DAY)  # or it might read them all
    latest = {"latest run": runs, "latest failed run": failed}
    return {words: run_id for words, found in latest.items() if (run_id := found.values_list("id", flat=True).first())}


def _payload_of(function: Function, run_id: str) -> str:
    events = Event.objects.filter(id__in=function.runs.filter(id=run_id).values("event"))
    return first_or_404(events, f"{function.key} has no run with the id {run_id} whose event is still kept.").payload


def _coming_ticks(function: Function) -> list[Tick]:
    """Each schedule's next, latest first."""
    crons = [trigger for trigger in function.described_triggers if trigger.get("next_at") and function.app.can_sync]
    ticks = (Tick(cron=trigger["cron"], due_at=trigger["next_at"]) for trigger in crons)
    return sorted(ticks, key=lambda tick: tick.due_at, reverse=True)
