"""Pausing a function. Its runs that have not started wait as queued; those that have started go on."""

from django.db import transaction
from django.utils import timezone

from access.audit import Actor
from runs.control import Refused, control_for
from runs.models import App, Function, Run, RunQuerySet, Status


def why_not_pause(function: Function) -> str | None:
    return control_for(function.app.source).why_not("pause", function)


def held_runs(function: Function) -> RunQuerySet:
    return Run.objects.filter(environment=function.app.environment_id, function=function, status=Status.QUEUED)


@transaction.atomic
def pause_function(actor: Actor, function: Function) -> None:
    """One that is already paused is left as it is."""
    if reason := why_not_pause(function):
        raise Refused(reason)
    if _set_paused(function, True):
        actor.record("pause", f"Pause {function.key}", [("function", function.id)])


@transaction.atomic
def resume_function(actor: Actor, function: Function) -> None:
    """The runs that were held then start, oldest first. One that is not paused is left as it is."""
    if _set_paused(function, False):
        actor.record("resume", f"Resume {function.key}", [("function", function.id)])


def lock_function(function: Function) -> None:
    """Until the transaction ends, nobody else pauses or resumes it, and its `paused_at` is current."""
    App.objects.select_for_update(no_key=True).get(id=function.app_id)  # the lock that a sync takes
    function.refresh_from_db(fields=["paused_at"])


def _set_paused(function: Function, is_paused: bool) -> bool:
    """Whether that changed it."""
    lock_function(function)
    if bool(function.paused_at) == is_paused:
        return False
    function.paused_at = timezone.now() if is_paused else None
    function.save(update_fields=["paused_at"])
    control_for(function.app.source).heed_pause(function)
    return True
