from datetime import timedelta

from celery import shared_task
from django.db.models import Q
from django.utils import timezone

from access.models import Environment
from insights.alerts.models import Rule
from insights.alerts.rules.evaluation import evaluate
from insights.alerts.sending.outbox import send_due, send_heartbeat
from runs.models import Heartbeat

ALERTS_KEPT = 10_000
_EVERY = timedelta(seconds=10)


@shared_task(every=_EVERY)
def evaluate_rules() -> None:
    is_engine_alive = "engine" in Heartbeat.living_roles()
    for environment in Environment.objects.all():
        # Every worker sends this task, so another may just have done it. The heartbeat must still know of any fault.
        is_fresh = Q(evaluated_at__gt=timezone.now() - _EVERY / 2) & ~Q(verdict=Rule.State.ERROR)
        if evaluate(environment, environment.alert_rules.exclude(is_fresh)) and is_engine_alive:
            send_heartbeat(environment)
    send_due()


@shared_task(every=_EVERY)
def send_alerts() -> None:
    """Apart from evaluation, so that retries go on whatever becomes of that. It waits for no channel."""
    send_due()


@shared_task(every=timedelta(hours=1))
def forget_old_alerts() -> None:
    for environment in Environment.objects.all():
        beyond = environment.alerts.order_by("-fired_at").values("id")[ALERTS_KEPT:]
        environment.alerts.filter(id__in=beyond, resolved_at__isnull=False).delete()
