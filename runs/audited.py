"""What a person does to one run or function, recorded in the audit log in the same transaction.

Each raises `Refused` with the reason if it cannot be done. `seen_at` is when the person last looked at the run: a
replay made since then refuses theirs, so that two people who act at once make one run.
"""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from access.audit import Actor
from db.fields import new_id
from events.models import Event
from runs import actions
from runs.control import Refused, Replay, control_for
from runs.lookups import one_run
from runs.models import Function, Run, Status
from runs.reruns import find_step, load_step_states, steps_to_keep

_COMPLETED_MEANWHILE = "This run has completed since you last looked, so nothing was started or cancelled."


@transaction.atomic
def replay_run(actor: Actor, run_id: str, seen_at: datetime | None = None, from_failed_step: bool = False) -> str:
    """The new run's id."""
    result = actions.replay_runs(one_run(actor.environment, run_id), seen_at or timezone.now(), from_failed_step)
    verb, how = ("rerun", " from the failed step") if from_failed_step else ("replay", "")
    return _record(actor, verb, how, run_id, result.only())


@transaction.atomic
def rerun_from_step(actor: Actor, run_id: str, step: str, seen_at: datetime | None = None) -> str:
    """The new run's id. `step` is the id of a step, or its name if no other has it."""
    runs = one_run(actor.environment, run_id)
    result, eligible = actions.lock_for_replay(runs, "rerun", seen_at or timezone.now(), actions.why_not_ended)
    if not eligible:
        raise Refused(result.skipped[run_id])
    steps = load_step_states([run_id])[run_id]
    start = find_step(steps, step)
    replay = Replay(eligible[0], [kept.step_key for kept in steps_to_keep(steps, start)])
    new_run_id = actions.start_replays([replay], result).only()
    return _record(actor, "rerun", f" from the step {start.name}", run_id, new_run_id)


@transaction.atomic
def edit_and_run_again(
    actor: Actor, run_id: str, payload: str, seen_at: datetime | None = None, cancel_original: bool = False
) -> str:
    """The new run's id. Raises `EventRefused` for a payload that will not do."""
    runs, seen_at = one_run(actor.environment, run_id), seen_at or timezone.now()
    result, eligible = actions.lock_for_replay(runs, "edit", seen_at, lambda _: None)
    if not eligible:
        raise Refused(result.skipped[run_id])
    if runs.filter(status=Status.COMPLETED, ended_at__gt=seen_at).exists():
        raise Refused(_COMPLETED_MEANWHILE)
    # First, since the original may have the singleton key that the new run needs.
    is_cancelled = cancel_original and actions.cancel_runs(runs, "Replaced by a run with an edited payload.").done
    new_run_id = control_for(eligible[0].source).edit(eligible[0], payload)
    how = ", run it again and cancel the original" if is_cancelled else " and run it again"
    return _record(actor, "edit", how, run_id, new_run_id)


@transaction.atomic
def cancel_run(actor: Actor, run_id: str, cause: str) -> None:
    """The run shows `cause`, such as "Cancelled from the console.", followed by the actor's reason."""
    actions.cancel_runs(one_run(actor.environment, run_id), f"{cause} {actor.reason}".strip()).only()
    _record(actor, "cancel", "", run_id, run_id)


@transaction.atomic
def invoke_function(actor: Actor, function: Function, payload: str, origin: str, event_id: str | None = None) -> str:
    """The id of the event that starts it. Asking twice with the same `event_id` starts it once."""
    if reason := actions.why_not_invoke(function):
        raise Refused(reason)
    if event_id:
        Function.objects.select_for_update(no_key=True).only("id").get(id=function.id)
        if Event.objects.filter(id=event_id).exists():
            return event_id
    event_id = event_id or new_id()
    control_for(function.app.source).invoke(function, payload, origin, event_id)
    record_invocation(actor, function, event_id)
    return event_id


def record_invocation(actor: Actor, function: Function, event_id: str) -> None:
    actor.record("invoke", f"Invoke {function.key}", [("function", function.id), ("event", event_id)])


def _record(actor: Actor, verb: str, how: str, run_id: str, next_run_id: str) -> str:
    key = Run.objects.values_list("function__key", flat=True).get(id=run_id)
    links = [("run", one) for one in dict.fromkeys([run_id, next_run_id])]
    actor.record(verb, f"{verb.capitalize()} a run of {key}{how}", links)
    return next_run_id
