"""The actions on a run's page."""

from collections.abc import Callable

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.store import EventRefused
from runs.actions import audited
from runs.actions.many import why_not_edit, why_not_rerun
from runs.actions.reruns import failed_step, find_step, load_step_states, steps_to_keep
from runs.control import Refused, control_for
from runs.inputs import event_payloads
from runs.lookups import one_run
from runs.models import Attempt
from runs.pages.acting import actor_of, seen_at_of
from runs.pages.run import show_refusal


@requires_role(Role.OPERATOR)
@require_POST
def replay(request: ScopedRequest, run_id: str) -> HttpResponse:
    return _act(request, run_id, lambda: audited.replay_run(actor_of(request), run_id, seen_at_of(request)))


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def rerun(request: ScopedRequest, run_id: str) -> HttpResponse:
    """`from` is a step's key; without it, from the failed step. A GET is the content of the confirmation."""
    if request.method == "GET":
        return _confirm_rerun(request, run_id, request.GET.get("from"))
    actor, seen_at = actor_of(request), seen_at_of(request)
    if step := request.POST.get("from"):
        return _act(request, run_id, lambda: audited.rerun_from_step(actor, run_id, step, seen_at))
    return _act(request, run_id, lambda: audited.replay_run(actor, run_id, seen_at, from_failed_step=True))


@requires_role(Role.OPERATOR)
@require_POST
def cancel(request: ScopedRequest, run_id: str) -> HttpResponse:
    return _act(request, run_id, lambda: audited.cancel_run(actor_of(request), run_id, "Cancelled from the console."))


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def edit(request: ScopedRequest, run_id: str) -> HttpResponse:
    run = one_run(request.environment, run_id).for_table().get()
    batch_size, wording = run.more_event_ids and len(run.event_ids), control_for(run.source).wording
    context = {"run": run, "why_not": why_not_edit(run), "batch_size": batch_size, "wording": wording}
    if request.method == "GET":
        form = {"payload": event_payloads(run) or "", "seen_at": timezone.now(), "cancel_original": True}
        return render(request, "runs/edit.html", context | form)
    # A browser sends each line break as CRLF, whatever the text had.
    payload, actor = request.POST.get("payload", "").replace("\r\n", "\n"), actor_of(request)
    seen_at, cancel_original = seen_at_of(request), "cancel_original" in request.POST
    try:
        new_run_id = audited.edit_and_run_again(actor, run_id, payload, seen_at, cancel_original)
    except (EventRefused, Refused) as refusal:
        field = "refusal" if isinstance(refusal, Refused) else "error"
        typed = {"payload": payload, "reason": actor.reason, "seen_at": seen_at, "cancel_original": cancel_original}
        return render(request, "runs/edit.html", {**context, **typed, field: refusal}, status=refusal.status)
    return redirect("run", request.environment.name, new_run_id)


def _act(request: ScopedRequest, run_id: str, action: Callable[[], str | None]) -> HttpResponse:
    try:
        return redirect("run", request.environment.name, action() or run_id)
    except Refused as refusal:
        return show_refusal(request, run_id, refusal)


def _confirm_rerun(request: ScopedRequest, run_id: str, step: str | None) -> HttpResponse:
    run = one_run(request.environment, run_id).for_table().get()
    steps, control = load_step_states([run_id])[run_id], control_for(run.source)
    try:
        if reason := why_not_rerun(run):
            raise Refused(reason)
        start = find_step(steps, step) if step else failed_step(steps, run.failed_step_key)
        decided = control.kept_by_rerun(run, start.step_key if start else None)
    except Refused as refusal:
        return render(request, "runs/_rerun.html", {"why_not": refusal})
    kept = steps_to_keep(steps, start) if decided is None else [one for one in steps if one.step_key in decided]
    keys = {one.step_key for one in kept}
    again = [one for one in steps if one.step_key not in keys and one.kind != Attempt.Kind.FUNCTION]
    context = {"run": run, "step": step, "start": start, "kept": kept, "again": again, "wording": control.wording}
    return render(request, "runs/_rerun.html", context)
