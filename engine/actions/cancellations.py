"""Bulk cancellation by rule, as REST v1 offers it."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice

from django.db import transaction
from django.db.models.functions import Greatest
from django.utils.http import urlencode

from access.audit import REST_API, Actor
from engine.expressions import holds
from engine.models import Cancellation, Router
from events.store import StoredEvent, load_events
from runs.bulk import lifecycle, work
from runs.models import BulkAction, Run

REASON = "Cancelled by a rule made through the REST API."
_RUNS_AT_ONCE = 300


def apply_rule(rule: Cancellation) -> None:
    environment_id = rule.function.app.environment_id
    with transaction.atomic():
        # This waits for a pass in progress, so each run is either found below or checked by the router.
        router = Router.objects.filter(environment=environment_id)
        router.update(cancelled_until=Greatest("cancelled_until", rule.started_before))
        rule.save()
    runs = Run.objects.filter(environment=environment_id, function=rule.function_id).open()
    found = iter(runs.filter(queued_at__lte=rule.started_before).values_list("id", "event", "queued_at"))
    ids = []
    while some := list(islice(found, _RUNS_AT_ONCE)):
        events = load_events({event_id for _, event_id, _ in some} if rule.condition else ())
        ids += [run_id for run_id, event_id, queued_at in some if covers(rule, queued_at, events.get(event_id))]
    scope = {"app": rule.function.app.name, "function": rule.function.key}
    actor = Actor(rule.function.app.environment, REST_API, f"The cancellation rule {rule.id}")
    covered = Run.objects.among(ids)
    action = lifecycle.draft(actor, BulkAction.Verb.CANCEL, covered, urlencode(scope))
    work.finish(lifecycle.start(actor, action.id, by_worker=False))


def rules_since(function_ids: Sequence[int], moment: datetime) -> list[Cancellation]:
    return list(Cancellation.objects.filter(function__in=function_ids, started_before__gte=moment))


def covers(rule: Cancellation, queued_at: datetime, event: StoredEvent | None) -> bool:
    if not (rule.started_after or queued_at) <= queued_at <= rule.started_before:
        return False
    return not rule.condition or (event is not None and holds(rule.condition, event.value))
