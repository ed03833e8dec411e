from datetime import timedelta

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from access.models import Environment


class Counters(models.Model):
    """The highest totals that any scrape has shown for a function. They outlive it, so its names are kept here."""

    function_id = models.IntegerField(primary_key=True)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+")
    app = models.TextField()
    function = models.TextField()
    completed = models.BigIntegerField()
    failed = models.BigIntegerField()
    cancelled = models.BigIntegerField()
    steps = models.BigIntegerField()


class DatadogExport(models.Model):
    """Where an environment's figures go, and how far they have got."""

    _OVERDUE = timedelta(minutes=4)

    environment = models.OneToOneField(Environment, models.CASCADE, related_name="+")
    site = models.TextField()
    prefix = models.TextField()
    encrypted_key = models.TextField()

    since = models.DateTimeField()  # the first minute for this site and prefix
    next_minute = models.DateTimeField()  # each before it has been sent or lost
    sent_at = models.DateTimeField(null=True)
    leased_until = models.DateTimeField(db_default=Now())  # also what its holder knows the lease by

    tried_at = models.DateTimeField(null=True)
    error = models.TextField(default="")  # of that try
    # The latest stretch of minutes that grew too old for Datadog before they could be sent.
    lost_since = models.DateTimeField(null=True)
    lost_until = models.DateTimeField(null=True)

    @property
    def lag(self) -> timedelta:
        return max(timezone.now() - self.next_minute, timedelta(0))

    @property
    def is_overdue(self) -> bool:
        return self.lag > self._OVERDUE


class SentMinute(models.Model):
    """What Datadog holds for one minute, kept for as long as it would take a correction."""

    pk = models.CompositePrimaryKey("export", "start")
    export = models.ForeignKey(DatadogExport, models.CASCADE, related_name="minutes", db_index=False)
    start = models.DateTimeField()
    points = models.JSONField(default=dict)
    fingerprint = models.BigIntegerField(null=True)  # of the rollups that were read; null until all of it is sent
