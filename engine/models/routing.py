"""What the router knows between passes. Only the holder of an environment's router moves its rows on."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from access.models import Environment
from db.fields import UNCHECKED, IdField
from runs.models import Function, Run


class Router(models.Model):
    """Whoever has locked this row routes its environment."""

    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="+")
    routed_until = models.DateTimeField(null=True)  # no event received later than this has been routed
    cancelled_until = models.DateTimeField(null=True)  # no cancellation covers a run queued later than this
    passed_at = models.DateTimeField(null=True)


class Bucket(models.Model):
    """How often an event id, an idempotency key or a rate-limit key has started a function lately."""

    digest = IdField(primary_key=True)
    full_at = models.DateTimeField(db_index=True)  # from then on it is as if it had never been used
    run = models.ForeignKey(Run, null=True, related_name="+", **UNCHECKED)  # the last that it let through


class Hold(models.Model):
    """Events that have yet to start their run: a batch that is filling, or the latest event of a debounce."""

    digest = IdField(primary_key=True)
    opened_at = models.DateTimeField()
    due_at = models.DateTimeField()
    ts = models.BigIntegerField()  # of the latest event
    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    function = models.ForeignKey(Function, related_name="+", **UNCHECKED)
    size = models.IntegerField()
    is_batch = models.BooleanField()
    event_ids = ArrayField(models.TextField())
    callers = ArrayField(models.TextField())  # the steps that invoked any of them

    class Meta:
        indexes = [models.Index(fields=["environment", "due_at"], name="hold_by_deadline")]


class Schedule(models.Model):
    """A cron trigger and its next tick."""

    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    function = models.ForeignKey(Function, models.CASCADE, related_name="+")
    cron = models.TextField()
    jitter = models.DurationField()
    tick_at = models.DateTimeField()
    fire_at = models.DateTimeField()  # the tick plus its jitter

    class Meta:
        indexes = [models.Index(fields=["environment", "fire_at"], name="schedule_by_deadline")]


class Cancellation(models.Model):
    """A bulk cancellation made through REST v1. It also covers the events that were still in the inbox."""

    id = IdField(primary_key=True)
    function = models.ForeignKey(Function, models.CASCADE, related_name="+")
    started_after = models.DateTimeField(null=True)
    started_before = models.DateTimeField()
    condition = models.TextField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
