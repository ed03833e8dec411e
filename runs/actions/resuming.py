"""Resuming a function without running what it has held. It is a bulk action, whose end resumes the function."""

from django.db import transaction

from access.audit import Actor
from runs.actions.pausing import held_runs, lock_function, resume_function
from runs.bulk.lifecycle import launch
from runs.control import Refused
from runs.models import BulkAction, Function


def clearing_of(function: Function) -> BulkAction | None:
    """The bulk action that is cancelling the function's held runs, if one is."""
    return BulkAction.objects.filter(resumes=function, state=BulkAction.State.RUNNING, ended_at=None).first()


@transaction.atomic
def resume(actor: Actor, function: Function, cancel_held: bool) -> BulkAction | None:
    """Returns the bulk action if there are runs to cancel first. Those that are queued meanwhile will run."""
    lock_function(function)
    clearing = clearing_of(function)
    if clearing and not cancel_held:
        raise Refused("Its queued runs are being cancelled, and then it resumes. Stop that bulk action to run them.")
    if cancel_held and not function.paused_at:
        raise Refused("This function is not paused, so no run was cancelled.")
    if cancel_held and (clearing or held_runs(function).exists()):
        return clearing or launch(actor, BulkAction.Verb.CANCEL, held_runs(function), resumes=function)
    resume_function(actor, function)
    return None
