"""What an open run, or one of its steps, is waiting for."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Case, F, Func, IntegerField, Q, When
from django.utils import timezone

from events import payloads
from runs.control import control_for
from runs.models import Attempt, Run, Status
from runs.models.attempts import AttemptQuerySet
from ui.formats import format_exact

_SUBJECTS = {
    Attempt.Kind.WAIT.value: "event",
    Attempt.Kind.SIGNAL.value: "signal",
    Attempt.Kind.INVOKE.value: "function",
}
_STOPPED = (Status.RETRYING, Status.SLEEPING, Status.WAITING)
_MOST_INPUT_BYTES = 65_536  # an invocation's input holds its whole payload, which is not worth reading for a name
_CHARACTERS = 2_000


@dataclass(frozen=True)
class Wait:
    """A step's wait for an event, a signal or an invoked function."""

    subject: str
    name: str | None
    condition: str | None
    deadline: datetime | None
    is_open: bool
    timed_out: bool


class Holdup(NamedTuple):
    attempt: Attempt
    wait: Wait | None


def load_waits(run: Run, step_keys: Iterable[str]) -> dict[str, Wait]:
    """For those of these steps that wait."""
    attempts = run.attempts.filter(step_key__in=step_keys, kind__in=Attempt.WAITS).order_by("number")
    return {attempt.step_key: wait for attempt, wait in _with_waits(attempts) if wait}


def load_holdups(runs: Iterable[Run]) -> dict[str, Holdup]:
    """For each run that is stopped: of the steps that give it its status, the one that will move first."""
    statuses = {run.id: run.status for run in runs if run.status in _STOPPED}
    stopped = Attempt.objects.filter(run__in=statuses, status__in=_STOPPED)
    first = _with_waits(stopped.order_by("run", "status", "wake_at", "step_key").distinct("run", "status"))
    return {one.attempt.run_id: one for one in first if one.attempt.status == statuses[one.attempt.run_id]}


def why_open(run: Run) -> str | None:
    if not run.is_open:
        return None
    if run.status == Status.QUEUED and run.function.paused_at:
        return "Its function is paused. It waits until that is resumed."
    if reason := control_for(run.source).why_held(run):
        return reason
    if run.status == Status.QUEUED and run.scheduled_at:
        return f"Its event asked it to start at {_exactly(run.scheduled_at)}."
    holding, wait = load_holdups([run]).get(run.id, (None, None))
    if holding is None:
        return None
    waits = f"{holding.name} waits for the {' '.join(filter(None, [wait.subject, wait.name]))}" if wait else None
    if holding.wake_at is None:
        return waits and f"{waits}."
    when = _exactly(holding.wake_at)
    if holding.kind == Attempt.Kind.SLEEP:
        return f"{holding.name} sleeps until {when}."
    if waits:
        return f"{waits} until {when}."
    return f"Attempt {holding.number} of {holding.name} failed. The next is due at {when}."


def _with_waits(attempts: AttemptQuerySet) -> Iterator[Holdup]:
    sized = attempts.without_payloads().alias(size=Func("input", function="octet_length", output_field=IntegerField()))
    described = Case(When(kind__in=Attempt.WAITS, size__lte=_MOST_INPUT_BYTES, then=F("input")))
    for one in sized.annotate(described=described, no_output=Q(output=None)):
        yield Holdup(one, _wait(one, one.described, one.no_output) if one.kind in _SUBJECTS else None)


def _wait(attempt: Attempt, described: str | None, has_no_output: bool) -> Wait:
    subject, fields = _SUBJECTS[attempt.kind], json.loads(described or "{}", parse_int=str)

    def text(key: str) -> str | None:
        value = fields.get(key) if isinstance(fields, dict) else None
        return payloads.storable(value[:_CHARACTERS]) if isinstance(value, str) else None

    is_late = bool(attempt.wake_at and attempt.ended_at and attempt.ended_at >= attempt.wake_at)
    timed_out = is_late and has_no_output and attempt.status != Status.CANCELLED
    return Wait(subject, text(subject), text("if"), attempt.wake_at, attempt.is_open, timed_out)


def _exactly(moment: datetime) -> str:
    return format_exact(timezone.localtime(moment))
