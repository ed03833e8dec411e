"""One run: its waterfall, the detail of the selected step, and its actions."""

import json
import zlib
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST
from django.views.decorators.vary import vary_on_headers

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events import payloads
from events.models import Event
from runs.actions import Result, cancel_runs, replay_runs, why_not_cancel, why_not_replay
from runs.control import Refused
from runs.lookups import one_run
from runs.models import Attempt, Run
from runs.steps import Step, load_run, step_to_blame
from runs.waterfall import draw
from runs.why import why_open
from ui.responses import json_download

_REPLAYS_SHOWN = 5
_ERROR_CHARACTERS = 20_000


@dataclass(frozen=True)
class Pane:
    """The selected attempt, or the run itself."""

    subject: Attempt | Run
    step: Step | None
    chosen_number: int | None  # set when one attempt was asked for, rather than its step
    tab: str
    text: str | None  # the JSON under that tab

    @property
    def step_key(self) -> str:
        return self.step.latest.step_key if self.step else ""

    @property
    def tabs(self) -> list[str]:
        return ["error" if self.subject.error else "output", "input"]

    @property
    def version(self) -> int:
        attempts = [attempt.status for attempt in self.step.attempts] if self.step else []
        return zlib.crc32(repr([self.subject.pk, self.subject.status, self.chosen_number, self.tab, attempts]).encode())

    @property
    def error(self) -> dict[str, str]:
        fields = json.loads(self.subject.error or "{}")
        parts = {name: fields.get(name) for name in ("name", "message", "stack")}
        return {name: payloads.storable(part[:_ERROR_CHARACTERS]) for name, part in parts.items() if part}

    @property
    def stack_lines(self) -> list[str]:
        # Python's ^^^ lines point at nothing once the line above has wrapped.
        return [line for line in self.error.get("stack", "").splitlines() if line.strip(" ^~")]


@requires_role(Role.VIEWER)
@require_GET
@vary_on_headers("HX-Request")
def run_page(request: ScopedRequest, run_id: str) -> HttpResponse:
    context = _load(request, run_id)
    if "download" in request.GET:
        return json_download(context["pane"].text or "null", f"{run_id}-{context['pane'].tab}.json")
    is_fragment = request.htmx and not request.htmx.history_restore_request
    return render(request, "runs/_run.html" if is_fragment else "runs/detail.html", context)


@requires_role(Role.OPERATOR)
@require_POST
def replay(request: ScopedRequest, run_id: str) -> HttpResponse:
    seen_at = forms.DateTimeField(required=False).clean(request.POST.get("seen_at"))
    return _show(request, run_id, replay_runs(one_run(request.environment, run_id), seen_at))


@requires_role(Role.OPERATOR)
@require_POST
def cancel(request: ScopedRequest, run_id: str) -> HttpResponse:
    return _show(request, run_id, cancel_runs(one_run(request.environment, run_id), "Cancelled from the console."))


def _show(request: ScopedRequest, run_id: str, result: Result) -> HttpResponse:
    try:
        return redirect("run", request.environment.name, result.only())
    except Refused as refusal:
        return render(request, "runs/detail.html", {**_load(request, run_id), "refusal": refusal}, status=409)


def _load(request: ScopedRequest, run_id: str) -> dict[str, Any]:
    run, steps = load_run(one_run(request.environment, run_id), with_payloads=False)
    event = Event.objects.for_table().filter(id=run.event_id).first()
    now = timezone.now()
    return {
        "run": run,
        "event": event,
        "now": now,
        "waterfall": draw(run, steps, now),
        "pane": _select(request, run, steps),
        "why": why_open(run, steps),
        "replays": run.replays.only("id", "status", "replay_of").order_by("-queued_at")[:_REPLAYS_SHOWN],
        "why_not_replay": why_not_replay(run),
        "why_not_cancel": why_not_cancel(run),
    }


def _select(request: ScopedRequest, run: Run, steps: list[Step]) -> Pane:
    step = step_to_blame(run, steps)
    if (key := request.GET.get("step")) is not None:
        step = next((step for step in steps if step.latest.step_key == key), None)
        if key and step is None:
            raise Http404("This run has no such step.")
    subject: Attempt | Run = run
    chosen = None
    if step:
        chosen = next((one for one in step.attempts if str(one.number) == request.GET.get("attempt")), None)
        subject = Attempt.objects.get(pk=(chosen or step.latest).pk)
    number = chosen.number if chosen else None

    recorded_input = subject.input if isinstance(subject, Attempt) else None
    has_result = subject.error or not subject.is_open
    if request.GET.get("tab", "" if has_result else "input") == "input":
        event_payload = Event.objects.filter(id=run.event_id).values_list("payload", flat=True)
        return Pane(subject, step, number, "input", recorded_input or event_payload.first())
    return Pane(subject, step, number, "error" if subject.error else "output", subject.error or subject.output)
