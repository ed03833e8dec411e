"""A bulk action from its draft to its end. `work.py` does what lies between."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.core.exceptions import EmptyResultSet
from django.db import transaction
from django.db.models import Count, QuerySet
from django.db.models.functions import Now
from django.utils.module_loading import import_string

from access.audit import Actor
from db.errors import cause_of
from db.queries import run_sql
from runs.bulk.eligibility import INVOKED_AGAIN, skip_reason
from runs.bulk.sql import sql
from runs.control import Refused
from runs.models import BulkAction, BulkItem, Function, RunQuerySet, Status
from ui.formats import counted

DRAFTS_KEPT = timedelta(days=1)

# OFFSET, or each reason would be worked out twice.
_FREEZE = """
INSERT INTO runs_bulkitem (action_id, run_id, skip_reason, has_kin)
SELECT %s, id, nullif(reason, ''), (reason = '') IS TRUE FROM ({chosen} OFFSET 0) AS chosen (id, reason) ORDER BY id
"""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pace:
    """How carefully to replay. The fields are those of `BulkAction`."""

    canary: int | None = None
    rate: int | None = None
    brake: int | None = None


@transaction.atomic
def draft(actor: Actor, verb: str, runs: RunQuerySet, query: str = "", from_failed_step: bool = False) -> BulkAction:
    """Freezes the scope: a run that matches only later is left out."""
    action = BulkAction.objects.create(
        environment=actor.environment, verb=verb, actor=actor.name, query=query, from_failed_step=from_failed_step
    )
    chosen = runs.order_by().values_list("id", skip_reason(action, runs))
    with suppress(EmptyResultSet):
        select, parameters = chosen.query.sql_with_params()
        run_sql(_FREEZE.format(chosen=select), [action.id, *parameters])
    if verb == BulkAction.Verb.REPLAY:
        sql.run("take_latest_failures", action=action.id)
        sql.run("skip_children", action=action.id, reason=INVOKED_AGAIN)
    counts = action.items.aggregate(total=Count("*"), skipped=Count("skip_reason"))
    action.total, action.skipped = counts["total"], counts["skipped"]
    action.save(update_fields=["total", "skipped"])
    return action


@transaction.atomic
def start(
    actor: Actor, action_id: str, pace: Pace | None = None, from_failed_step: bool = False, by_worker: bool = True
) -> BulkAction:
    """Starting one twice changes nothing. Without `by_worker`, the caller goes on to `work.finish` it."""
    action = lock(action_id)
    if action.state != BulkAction.State.DRAFT:
        return action
    if action.verb == BulkAction.Verb.CANCEL and (from_failed_step or (pace or Pace()) != Pace()):
        raise Refused("A canary, a rate, a brake and rerunning from the failed step are for replays only.")
    if from_failed_step and not action.from_failed_step and has_completed_runs(action):
        raise Refused("Some of these runs completed, so they have no failed step to rerun from.")
    vars(action).update(vars(pace or Pace()), actor=actor.name, reason=actor.reason)
    action.from_failed_step |= from_failed_step
    action.state, action.started_at, action.touched_at = BulkAction.State.RUNNING, Now(), Now()
    action.save()
    action.refresh_from_db()
    how = " from the failed step" * action.from_failed_step
    actor.record(f"bulk {action.verb}", f"{action.verb.capitalize()} {counted(action.left, 'run')}{how}", _link(action))
    if by_worker:
        # If this is lost, the sweep for stalled actions sends another.
        transaction.on_commit(partial(send_to_worker, action.id, action.turn), robust=True)
    return action


@transaction.atomic
def launch(actor: Actor, verb: str, runs: RunQuerySet, resumes: Function | None = None) -> BulkAction:
    """For runs whose scope the caller has already had confirmed."""
    action = draft(actor, verb, runs)
    action.resumes = resumes
    action.save(update_fields=["resumes"])
    return start(actor, action.id)


@transaction.atomic
def stop(actor: Actor, action_id: str, why: str = "") -> BulkAction:
    """It waits for the chunk in hand. What has been done stays done, and open replays go on."""
    action = lock(action_id)
    if action.state == BulkAction.State.DRAFT:
        raise Refused("This has not been started.")
    if action.is_running:
        action.stop_reason = why or f"Stopped by {actor.name}."
        end(action, BulkAction.State.STOPPED)
        actor.record("bulk stop", f"Stop a bulk {action.verb} with {counted(action.left, 'run')} left", _link(action))
    return action


def end(action: BulkAction, state: str) -> None:
    action.state, action.ended_at = state, Now()
    action.save()
    action.refresh_from_db(fields=["ended_at"])
    action.items.filter(is_watched=True).update(is_watched=False)


def forget(drafts: QuerySet[BulkAction]) -> None:
    with transaction.atomic():
        ids = list(drafts.filter(state=BulkAction.State.DRAFT).select_for_update().values_list("id", flat=True))
        BulkItem.objects.filter(action__in=ids).delete()
        BulkAction.objects.filter(id__in=ids).delete()


def lock(action_id: str) -> BulkAction:
    return BulkAction.objects.select_for_update(no_key=True).get(id=action_id)


def has_completed_runs(action: BulkAction) -> bool:
    return action.items.filter(skip_reason=None, run__status=Status.COMPLETED).exists()


def send_to_worker(action_id: str, turn: int, seconds: float = 0) -> None:
    from kombu.exceptions import OperationalError  # only now, since Celery is slow to import

    try:
        import_string(settings.TASK_APP).send_task(
            "runs.bulk.tasks.work_on", (action_id, turn), countdown=seconds or None
        )
    except OperationalError as error:
        log.warning("The bulk action %s will go on once the broker is back: %s", action_id, cause_of(error))


def _link(action: BulkAction) -> list[tuple[str, object]]:
    return [("bulk", action.id)]
