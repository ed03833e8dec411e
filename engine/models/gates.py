"""Concurrency and throttle. Only the holder of the gatekeeper's row reads or writes these tables."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from db.fields import UNCHECKED
from runs.models import Function


class Gatekeeper(models.Model):
    """One row, since a limit may span environments."""

    revision = models.BigIntegerField(db_default=0)  # of the catalog, when the blocked jobs were last looked at


class Gate(models.Model):
    """One value of a concurrency or throttle key; `engine.flow.lanes.Gate` explains the columns."""

    key = models.BigIntegerField(primary_key=True)
    full_at = models.DateTimeField(null=True)
    wake_at = models.DateTimeField(null=True)
    used = models.IntegerField()

    class Meta:
        indexes = [models.Index(fields=["wake_at"], name="gate_by_wake", condition=Q(wake_at__isnull=False))]


class Lane(models.Model):
    """The blocked jobs of one function that must pass the same gates; see `engine.flow.lanes.Lane`."""

    id = models.BigIntegerField(primary_key=True)
    rules = models.BigIntegerField()
    throttle = models.BigIntegerField(null=True)
    gate = models.BigIntegerField()
    turn = models.DateTimeField()
    head = models.DateTimeField()
    served_at = models.DateTimeField(null=True)
    function = models.ForeignKey(Function, related_name="+", **UNCHECKED)
    priority = models.IntegerField()
    slots = ArrayField(models.BigIntegerField(), null=True)

    class Meta:
        indexes = [models.Index(fields=["gate", "turn"], name="lane_by_gate")]
