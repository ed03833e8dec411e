from django import forms
from django.db.models import Min
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from access.audit import LONGEST_REASON
from access.models import Role
from access.rules import ScopedRequest, requires_role
from console.retention import disk
from console.retention.policy import LEAST_DAYS, MOST_DAYS, Unconfirmed, set_retention
from runs.models import Retention, Run

_DAYS_HELP = f"Give a whole number of days from {LEAST_DAYS} to {MOST_DAYS:,}, or nothing to keep everything."


class RetentionForm(forms.Form):
    days = forms.IntegerField(
        required=False,
        min_value=LEAST_DAYS,
        max_value=MOST_DAYS,
        error_messages=dict.fromkeys(("invalid", "min_value", "max_value"), _DAYS_HELP),
    )
    reason = forms.CharField(required=False, max_length=LONGEST_REASON)
    confirm = forms.CharField(required=False)  # the environment's name, typed out


@requires_role(Role.VIEWER)
@require_GET
def storage(request: ScopedRequest) -> HttpResponse:
    return _render_storage(request)


@requires_role(Role.ADMIN)
@require_POST
def change_retention(request: ScopedRequest) -> HttpResponse:
    form = RetentionForm(request.POST)
    if not form.is_valid():
        return _render_storage(request, form)
    given = form.cleaned_data
    try:
        set_retention(request.actor(given["reason"]), given["days"], given["confirm"] == request.environment.name)
    except Unconfirmed as error:
        is_mistyped = "confirm" in request.POST
        context = {"preview": error.preview, "reason": given["reason"], "is_mistyped": is_mistyped}
        return render(request, "retention/confirm.html", context, status=400 if is_mistyped else 200)
    return redirect("storage", request.environment.name)


def _render_storage(request: ScopedRequest, refused: RetentionForm | None = None) -> HttpResponse:
    retention = Retention.of(request.environment.id)
    context = {
        "retention": retention,
        "form": refused or RetentionForm(initial={"days": retention.days}),
        "oldest_end": Run.objects.filter(environment=request.environment).aggregate(at=Min("ended_at"))["at"],
        # The other environments are in these figures too.
        "disk": disk.measure() if request.role >= Role.ADMIN else None,
    }
    return render(request, "retention/storage.html", context, status=400 if refused else 200)
