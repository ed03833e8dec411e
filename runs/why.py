"""What an open run is waiting for."""

import json

from django.utils import timezone

from runs.control import control_for
from runs.models import Attempt, Run, Status
from runs.steps import Step
from ui.formats import format_exact

_AWAITED = {
    Attempt.Kind.WAIT.value: "event",
    Attempt.Kind.SIGNAL.value: "signal",
    Attempt.Kind.INVOKE.value: "function",
}


def why_open(run: Run, steps: list[Step]) -> str | None:
    if reason := run.is_open and control_for(run.source).why_held(run):
        return reason
    if run.status == Status.QUEUED and run.scheduled_at:
        return f"Its event asked it to start at {format_exact(timezone.localtime(run.scheduled_at))}."
    holding = [step.latest for step in steps if step.latest.status == run.status]
    timed = [(attempt.wake_at, attempt) for attempt in holding if attempt.wake_at and attempt.is_open]
    if not timed:
        return None
    wake_at, attempt = min(timed, key=lambda pair: pair[0])
    when = format_exact(timezone.localtime(wake_at))
    if attempt.kind == Attempt.Kind.SLEEP:
        return f"{attempt.name} sleeps until {when}."
    if subject := _AWAITED.get(attempt.kind):
        described = Attempt.objects.values_list("input", flat=True).get(pk=attempt.pk)
        return f"{attempt.name} waits for the {subject} {json.loads(described or '{}').get(subject)} until {when}."
    return f"Attempt {attempt.number} of {attempt.name} failed. The next is due at {when}."
