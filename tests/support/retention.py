from datetime import timedelta

from access.audit import Actor
from console.retention.policy import set_retention
from console.retention.sweep import sweep
from runs.models import Retention

OLD = timedelta(days=3)


def expire(environment, days=1):
    """Turns retention on, and lets it go through a whole lap."""
    set_retention(Actor(environment, "Test"), days, is_confirmed=True)
    Retention.objects.update(lap_began_at=None, caught_up_at=None)
    sweep(seconds=60)
    assert Retention.of(environment.id).caught_up_at


def ids(model):
    return set(model.objects.values_list("id", flat=True))
