"""What a person does to one run or function, recorded in the audit log in the same transaction.

Each raises `Refused` with the reason if it cannot be done. `seen_at` is when the person last looked at the run: a
replay made since then refuses theirs, so that two people who act at once make one run.
"""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from django.db import transaction
from django.utils import timezone

from access.audit import Actor
from db.fields import new_id
from events.store import EventRefused
from runs.actions import many
from runs.actions.reruns import find_step, load_step_states, rerun_from
from runs.control import Refused, Unreachable, control_for
from runs.lookups import one_run
from runs.models import OPEN_STATUSES, Function, Run, Status

_COMPLETED_MEANWHILE = "This run has completed since you last looked, so nothing was started or cancelled."
_REPEATS_WITHIN = timedelta(days=1)
_UNCONFIRMED = ", which its source did not confirm"

P = ParamSpec("P")
T = TypeVar("T")
RunAction = Callable[Concatenate[Actor, str, P], T]


def run_action(verb: str) -> Callable[[RunAction[P, T]], RunAction[P, T]]:
    """Makes it one transaction. A source that does not answer may still have acted, so the try is recorded after it."""

    def decorate(action: RunAction[P, T]) -> RunAction[P, T]:
        @wraps(action)
        def act(actor: Actor, run_id: str, /, *arguments: P.args, **options: P.kwargs) -> T:
            try:
                with transaction.atomic():
                    return action(actor, run_id, *arguments, **options)
            except Unreachable:
                record(actor, verb, _UNCONFIRMED, run_id, run_id)
                raise

        return act

    return decorate


@run_action("replay")
def replay_run(actor: Actor, run_id: str, seen_at: datetime | None = None, from_failed_step: bool = False) -> str:
    """The new run's id."""
    result = many.replay_runs(one_run(actor.environment, run_id), seen_at or timezone.now(), from_failed_step)
    verb, how = ("rerun", " from the failed step") if from_failed_step else ("replay", "")
    return record(actor, verb, how, run_id, result.only())


@run_action("rerun")
def rerun_from_step(actor: Actor, run_id: str, step: str, seen_at: datetime | None = None) -> str:
    """The new run's id. `step` is the id of a step, or its name if no other has it."""
    chains = many.chains_of(one_run(actor.environment, run_id))
    result, eligible = many.lock_for_replay(chains, "rerun", seen_at or timezone.now(), many.why_too_soon_to_rerun)
    if not eligible:
        raise Refused(result.skipped[run_id])
    steps = load_step_states([run_id])[run_id]
    start = find_step(steps, step)
    result.add(control_for(eligible[0].source).rerun([rerun_from(eligible[0], steps, start)]))
    return record(actor, "rerun", f" from the step {start.name}", run_id, result.only())


@run_action("edit")
def edit_and_run_again(
    actor: Actor, run_id: str, payload: str, seen_at: datetime | None = None, cancel_original: bool = False
) -> str:
    """The new run's id. Raises `EventRefused` for a payload that will not do."""
    runs, seen_at = one_run(actor.environment, run_id), seen_at or timezone.now()
    result, eligible = many.lock_for_replay(many.chains_of(runs), "edit", seen_at, lambda _: None)
    if not eligible:
        raise Refused(result.skipped[run_id])
    if runs.filter(status=Status.COMPLETED, ended_at__gt=seen_at).exists():
        raise Refused(_COMPLETED_MEANWHILE)
    run, control = eligible[0], control_for(eligible[0].source)
    if cancel_original and run.status in OPEN_STATUSES:
        new_run_id = control.replace(run, payload, "Replaced by a run with an edited payload.")
        return record(actor, "edit", f", run it again and {control.wording.replace.lower()}", run_id, new_run_id)
    return record(actor, "edit", " and run it again", run_id, control.edit(run, payload))


@run_action("cancel")
def cancel_run(actor: Actor, run_id: str, cause: str) -> None:
    """The run shows `cause`, such as "Cancelled from the console.", followed by the actor's reason."""
    many.cancel_runs(one_run(actor.environment, run_id), f"{cause} {actor.reason}".strip()).only()
    record(actor, "cancel", "", run_id, run_id)


def invoke_function(
    actor: Actor,
    function: Function,
    payload: str,
    origin: str,
    request_id: str | None = None,
    settings: Mapping[str, str] | None = None,
) -> str:
    """The id of the event that starts it. Asking twice with the same `request_id` starts it once."""
    if reason := many.why_not_invoke(function):
        raise Refused(reason)
    control = control_for(function.app.source)
    form = control.invoke_settings(function, settings or {})
    for name, problems in form.errors.items():
        raise EventRefused(f"{form[name].label}: {problems[0]}")
    recent = actor.environment.audit_entries.filter(verb="invoke", created_at__gt=timezone.now() - _REPEATS_WITHIN)
    try:
        with transaction.atomic():
            if request_id:
                Function.objects.select_for_update(no_key=True).only("id").get(id=function.id)
            event_id = control.invoke(function, payload, origin, request_id or new_id(), form.cleaned_data)
            if not (request_id and recent.filter(links__contains=[["event", event_id]]).exists()):
                record_invocation(actor, function, event_id)
    except Unreachable:
        actor.record("invoke", f"Invoke {function.key}{_UNCONFIRMED}", [("function", function.id)])
        raise
    return event_id


def record_invocation(actor: Actor, function: Function, event_id: str) -> None:
    actor.record("invoke", f"Invoke {function.key}", [("function", function.id), ("event", event_id)])


def record(actor: Actor, verb: str, how: str, run_id: str, next_run_id: str) -> str:
    """As "<Verb> a run of <function><how>". Returns the run to look at next."""
    key = Run.objects.values_list("function__key", flat=True).get(id=run_id)
    links = [("run", one) for one in dict.fromkeys([run_id, next_run_id])]
    actor.record(verb, f"{verb.capitalize()} a run of {key}{how}", links)
    return next_run_id
