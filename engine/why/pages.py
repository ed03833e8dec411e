from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from engine.why.delivery import deliver_early_event
from runs.control import Refused
from runs.pages.acting import actor_of
from runs.pages.run import show_refusal


@requires_role(Role.OPERATOR)
@require_POST
def deliver(request: ScopedRequest, run_id: str) -> HttpResponse:
    required = forms.CharField(strip=False, error_messages={"required": "Reload the page and deliver it again."})
    step_key, event_id = (required.clean(request.POST.get(name)) for name in ("step_id", "event_id"))
    try:
        deliver_early_event(actor_of(request), run_id, step_key, event_id)
    except Refused as refusal:
        return show_refusal(request, run_id, refusal)
    return redirect("run", request.environment.name, run_id)
