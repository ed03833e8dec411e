"""Pausing a function. Its runs that have not started wait as queued; those that have started go on."""

from django.db import transaction
from django.db.models.functions import Now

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
        actor.record("pause", f"Paused {function.key}.", [("function", function.id)])


@transaction.atomic
def resume_function(actor: Actor, function: Function) -> None:
    """The runs that were held then start, oldest first. One that is not paused is left as it is."""
    if _set_paused(function, False):
        actor.record("resume", f"Resumed {function.key}.", [("function", function.id)])


def _set_paused(function: Function, is_paused: bool) -> bool:
    """Whether that changed it."""
    App.objects.select_for_update(no_key=True).get(id=function.app_id)  # before its function, as a sync does
    changing = Function.objects.filter(id=function.id, paused_at__isnull=is_paused)
    has_changed = bool(changing.update(paused_at=Now() if is_paused else None))
    function.refresh_from_db(fields=["paused_at"])
    if has_changed:
        control_for(function.app.source).heed_pause(function)
    return has_changed
