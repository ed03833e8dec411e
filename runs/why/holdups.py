"""What a run's steps wait for, and which of them holds it up."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Case, F, Func, IntegerField, Q, When

from events import payloads
from runs.models import Attempt, Run, Status
from runs.models.attempts import AttemptQuerySet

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
