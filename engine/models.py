"""The engine's working state. A row here lasts only while there is work to do; history is in the execution tables."""

from django.db import models
from django.db.models import Q

from access.models import Environment
from db.fields import UNCHECKED, IdField
from events.models import Event
from runs.models import Run


class Job(models.Model):
    """Something that will move a run on. Every open run has at least one; see `engine.dispatch.state.Job`."""

    pk = models.CompositePrimaryKey("run", "step_key")
    due_at = models.DateTimeField()
    generation = models.BigIntegerField(db_default=0)
    leased_until = models.DateTimeField(null=True)  # in no index, so that renewing a lease leaves no dead entries
    attempt = models.SmallIntegerField(db_default=0)
    losses = models.SmallIntegerField(db_default=0)
    version = models.SmallIntegerField(db_default=-1)
    races = models.BooleanField(db_default=False)
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    step_key = IdField()
    action = models.TextField()
    state = models.TextField()
    attempt_key = IdField(null=True)
    event = models.ForeignKey(Event, null=True, related_name="+", **UNCHECKED)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], name="job_ready", condition=Q(state="ready")),
            models.Index(fields=["generation"], name="job_leased", condition=Q(state="leased")),
        ]


class Wait(models.Model):
    """An event that a run listens for: to resume a step, or to be cancelled."""

    pk = models.CompositePrimaryKey("run", "step_key")
    since = models.DateTimeField()
    expires_at = models.DateTimeField()
    match_key = models.BigIntegerField(null=True)  # null until the router has armed the wait
    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    cancels = models.BooleanField()
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    step_key = IdField()
    event_name = models.TextField()
    condition = models.TextField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["match_key"], name="wait_by_key", condition=Q(match_key__isnull=False)),
            models.Index(fields=["environment", "since"], name="wait_unarmed", condition=Q(match_key__isnull=True)),
            models.Index(fields=["environment", "expires_at"], name="wait_by_deadline"),
        ]


class WaitShape(models.Model):
    """Fields of an event that some wait has compared for equality. Each shape gives an event one key to look up."""

    pk = models.CompositePrimaryKey("environment", "event_name", "paths")
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+", db_index=False)
    event_name = models.TextField()
    paths = models.TextField()  # JSON: a sorted list of paths


class Router(models.Model):
    """Whoever has locked this row routes its environment."""

    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="+")
    routed_until = models.DateTimeField(null=True)  # no event received later than this has been routed
    passed_at = models.DateTimeField(null=True)


class DedupeKey(models.Model):
    """An event id that has started a function, and so does not start it again for a day."""

    digest = IdField(primary_key=True)
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    expires_at = models.DateTimeField(db_index=True)
