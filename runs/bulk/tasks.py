import time
from datetime import timedelta

from celery import shared_task
from django.db.models.functions import Now

from runs.bulk import lifecycle
from runs.bulk.work import advance
from runs.models import BulkAction

_SECONDS_PER_TASK = 2  # and then other tasks get a turn
_STALLED_AFTER = timedelta(seconds=6)


@shared_task
def work_on(action_id: str, turn: int) -> None:
    if not BulkAction.objects.filter(id=action_id, turn=turn).update(turn=turn + 1):
        return  # a second delivery
    deadline = time.monotonic() + _SECONDS_PER_TASK
    action, seconds = advance(action_id)
    while action.is_running and not seconds and time.monotonic() < deadline:
        action, seconds = advance(action_id)
    if action.is_running:
        lifecycle.send_to_worker(action_id, turn + 1, seconds)


@shared_task(every=timedelta(seconds=5))
def sweep() -> None:
    """Picks up the actions whose worker died or whose message was lost, and drops drafts that nobody confirmed."""
    unended = BulkAction.objects.filter(ended_at=None)
    stalled = unended.filter(state=BulkAction.State.RUNNING, touched_at__lt=Now() - _STALLED_AFTER)
    for action_id, turn in stalled.values_list("id", "turn"):
        lifecycle.send_to_worker(action_id, turn)
    lifecycle.forget(unended.filter(created_at__lt=Now() - lifecycle.DRAFTS_KEPT))
