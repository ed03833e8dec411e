from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models.functions import Now

from access.models import Environment


class Source(models.TextChoices):
    ENGINE = "engine", "Stepwell's engine"
    TEMPORAL = "temporal", "Temporal"
    OTLP = "otlp", "OpenTelemetry"
    JAEGER = "jaeger", "Jaeger"
    JSON = "json", "Stepwell JSON"


class App(models.Model):
    id = models.AutoField(primary_key=True)
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="apps")
    source = models.TextField(choices=Source)
    name = models.TextField()
    url = models.TextField(default="")
    sdk = models.TextField(default="")
    revision = models.IntegerField(default=0)  # raised by every change, so that engines know when to reload

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "source", "name"], name="app_name")]


class FunctionQuerySet(models.QuerySet["Function"]):
    def of(self, environment: Environment) -> Self:
        return self.filter(app__environment=environment).select_related("app").defer("config")


class Function(models.Model):
    id = models.AutoField(primary_key=True)
    app = models.ForeignKey(App, models.PROTECT, related_name="functions")
    key = models.TextField(db_index=True)  # the id that the user wrote, without the app's prefix
    slug = models.TextField()  # the id on the wire
    name = models.TextField()
    triggers = models.JSONField(default=list)  # [{"event", "expression"} or {"cron"}]
    config = models.JSONField(default=dict)  # everything else, in its source's own terms
    unapplied = models.JSONField(default=list)  # names of the options in `config` that its source does not act on
    archived_at = models.DateTimeField(null=True)

    objects = FunctionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["app", "slug"], name="function_slug")]


class SyncQuerySet(models.QuerySet["Sync"]):
    def failing(self) -> list["Sync"]:
        """For each URL tried within the last minute, its latest result if that is an error."""
        recent = self.filter(checked_at__gt=Now() - timedelta(minutes=1))
        return [sync for sync in recent.select_related("app").order_by("url", "-id").distinct("url") if sync.error]


class Sync(models.Model):
    """One result of asking an app for its functions. The same result again only moves `checked_at`."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="syncs")
    app = models.ForeignKey(App, models.CASCADE, null=True, related_name="syncs")
    url = models.TextField()
    error = models.TextField(default="")
    added = models.JSONField(default=list)
    removed = models.JSONField(default=list)
    request_id = models.TextField(default="")  # lets whoever asked for the sync find its result
    created_at = models.DateTimeField(auto_now_add=True)
    checked_at = models.DateTimeField(auto_now=True)

    objects = SyncQuerySet.as_manager()
