"""Why a run is not moving, or ran twice; and what each of its steps waits for."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

from django.db.models import Case, F, Func, IntegerField, Q, When
from django.urls import reverse
from django.utils.http import urlencode

from access.models import Environment
from events import payloads
from runs.control import control_for, controls
from runs.diagnosis import MOST_COUNTED, Diagnosis, Fix, Link, capped, exactly
from runs.models import Attempt, Function, Run, Status
from runs.models.attempts import AttemptQuerySet
from runs.repeats import recent_repeats, why_repeated
from runs.replayers import why_replayed

_SUBJECTS = {
    Attempt.Kind.WAIT.value: "event",
    Attempt.Kind.SIGNAL.value: "signal",
    Attempt.Kind.INVOKE.value: "function",
}
_STOPPED = (Status.RETRYING, Status.SLEEPING, Status.WAITING)
_MOST_INPUT_BYTES = 65_536  # an invocation's input holds its whole payload, which is not worth reading for a name
_CHARACTERS = 2_000
_MOST_PAUSED = 20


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


def diagnose_run(run: Run) -> list[Diagnosis]:
    """The most telling first. A run that is executing, or has ended, and ran only once has none."""
    return [*(_why_open(run) if run.is_open else ()), *why_repeated(run), *why_replayed(run)]


def needing_attention(environment: Environment) -> list[Diagnosis]:
    """Runs that are stuck, missed their event or ran twice, those that are alike in one line. It reads samples."""
    paused = Function.objects.of(environment).filter(paused_at__isnull=False).order_by("-paused_at")[:_MOST_PAUSED]
    return [
        *(found for control in controls() for found in control.needing_attention(environment)),
        *filter(None, (_why_holding(environment, function) for function in paused)),
        *recent_repeats(environment),
    ]


def _why_open(run: Run) -> list[Diagnosis]:
    paused = []
    if run.status == Status.QUEUED and run.function.paused_at:
        sentence = "Its function is paused, so it waits until that is resumed."
        paused = [_paused(run.environment, run.function, sentence)]
    return control_for(run.source).why_held(run, paused or list(filter(None, [_by_its_steps(run)])))


def _why_holding(environment: Environment, function: Function) -> Diagnosis | None:
    if not (count := control_for(function.app.source).count_held(function, MOST_COUNTED + 1)):
        return None
    runs = "a run waits" if count == 1 else f"{capped(count)} runs wait"
    return _paused(environment, function, f"The function {function.key} is paused, and {runs} until it is resumed.")


def _paused(environment: Environment, function: Function, sentence: str) -> Diagnosis:
    call = f"/api/functions/{quote(function.key)}/resume?{urlencode({'app': function.app.name})}"
    resume = Fix("Resume and run all queued", reverse("resume", args=[environment.name, function.id]), api=call)
    return Diagnosis("paused", sentence, [Link.to("See the function", "function", environment, function.id)], [resume])


def _by_its_steps(run: Run) -> Diagnosis | None:
    """What the execution tables say, whatever the source."""
    if run.status == Status.QUEUED and run.scheduled_at:
        sentence = f"Its event asked it to start at {exactly(run.scheduled_at)}."
        return Diagnosis("scheduled", sentence, needs_attention=False)
    holding, wait = load_holdups([run]).get(run.id, (None, None))
    if holding is None:
        return None
    evidence = [Link.to("See the step", "run", run.environment, run.id, step=holding.step_key)]
    when = holding.wake_at and exactly(holding.wake_at)
    if wait:
        awaited = " ".join(filter(None, [wait.subject, wait.name]))
        sentence = f"{holding.name} waits for the {awaited}{f' until {when}' if when else ''}."
        if holding.child_run_id:
            evidence = [Link.to_run(run.environment, holding.child_run_id, "See the run")]
    elif not when:
        return None
    elif holding.kind == Attempt.Kind.SLEEP:
        sentence = f"{holding.name} sleeps until {when}."
    else:
        sentence = f"Attempt {holding.number} of {holding.name} failed, and the next is due at {when}."
    return Diagnosis(holding.status, sentence, evidence, needs_attention=False)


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
