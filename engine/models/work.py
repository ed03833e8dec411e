"""What an open run has, and loses when it ends."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from access.models import Environment
from db.fields import UNCHECKED, IdField
from engine.jobs import QUEUES, RUN_SLOT
from events.models import Event
from runs.models import Function, Run


class Job(models.Model):
    """Something that will move a run on. Every open run has at least one; `engine.jobs.Job` explains the columns."""

    pk = models.CompositePrimaryKey("run", "step_key")
    due_at = models.DateTimeField()
    rank = models.DateTimeField()
    run_rank = models.DateTimeField()
    generation = models.BigIntegerField()
    leased_until = models.DateTimeField(null=True)  # in no index, so that renewing a lease leaves no dead entries
    rules = models.BigIntegerField()
    throttle = models.BigIntegerField(null=True)
    lane = models.BigIntegerField(null=True)  # set while it is blocked
    function = models.ForeignKey(Function, related_name="+", **UNCHECKED)
    priority = models.IntegerField()
    attempt = models.SmallIntegerField()
    losses = models.SmallIntegerField()
    version = models.SmallIntegerField()
    races = models.BooleanField()
    holds_slots = models.BooleanField()
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    step_key = IdField()
    action = models.TextField()
    state = IdField()
    attempt_key = IdField(null=True)
    event = models.ForeignKey(Event, null=True, related_name="+", **UNCHECKED)
    slots = ArrayField(models.BigIntegerField(), null=True)
    content = models.TextField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["function", "state", "rank"], name="job_queued", condition=Q(state__in=QUEUES)),
            models.Index(fields=["lane", "run_rank"], name="job_blocked", condition=Q(lane__isnull=False)),
            models.Index(fields=["generation"], name="job_leased", condition=Q(state="leased")),
            models.Index(fields=["slots"], name="job_run_slot", condition=Q(step_key=RUN_SLOT)),
        ]


class Wait(models.Model):
    """A deadline that the router keeps for a run, with the event that the run listens for until then, if any."""

    pk = models.CompositePrimaryKey("run", "step_key")
    since = models.DateTimeField()
    expires_at = models.DateTimeField()
    match_key = models.BigIntegerField(null=True)  # null until the router has armed the wait
    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    cancels = models.BooleanField()  # the event cancels the run; with no event, the deadline does
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    step_key = IdField()
    event_name = models.TextField(null=True)
    condition = models.TextField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["match_key"], name="wait_by_key", condition=Q(match_key__isnull=False)),
            models.Index(
                fields=["environment", "since"],
                name="wait_unarmed",
                condition=Q(match_key__isnull=True, event_name__isnull=False),
            ),
            models.Index(fields=["environment", "expires_at"], name="wait_by_deadline"),
            models.Index(
                fields=["environment", "event_name", "since"],
                name="wait_by_name",
                condition=Q(cancels=False, event_name__isnull=False),
            ),
        ]


class WaitShape(models.Model):
    """Fields of an event that some wait has compared for equality. Each shape gives an event one key to look up."""

    pk = models.CompositePrimaryKey("environment", "event_name", "paths")
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+", db_index=False)
    event_name = models.TextField()
    paths = models.TextField()  # JSON: a sorted list of paths


class Name(models.Model):
    """What only one open run may have: a signal to wait for, or a singleton key."""

    digest = IdField(primary_key=True)
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    step_key = IdField()  # the step that waits for the signal

    class Meta:
        indexes = [models.Index(fields=["run"], name="name_by_run")]


class Deferral(models.Model):
    """An event to send when the run ends."""

    pk = models.CompositePrimaryKey("run", "key")
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    key = IdField()
    payload = models.TextField(null=True)  # null once aborted
