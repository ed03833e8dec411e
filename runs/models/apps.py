from datetime import timedelta
from typing import Any, Self

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Exists, OuterRef
from django.db.models.functions import Now
from django.utils import timezone

from access.models import Environment
from runs.cron import in_words, next_tick
from ui.paging import Page


class Source(models.TextChoices):
    ENGINE = "engine", "Stepwell's engine"
    TEMPORAL = "temporal", "Temporal"
    OTLP = "otlp", "OpenTelemetry"
    JAEGER = "jaeger", "Jaeger"
    JSON = "json", "Stepwell JSON"


class AppQuerySet(models.QuerySet["App"]):
    def with_functions(self) -> Self:
        """Apps that have not been removed or replaced, each with its `function_count`."""
        live = models.Count("functions", filter=models.Q(functions__archived_at=None))
        return self.annotate(function_count=live).filter(function_count__gt=0)


class App(models.Model):
    SAMPLE_SCHEME = "sample"  # of the URL of an app that has only sample history, and runs nowhere

    id = models.AutoField(primary_key=True)
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="apps")
    source = models.TextField(choices=Source)
    name = models.TextField()
    url = models.TextField(default="")
    sdk = models.TextField(default="")
    revision = models.IntegerField(default=0)  # raised by every change, so that engines know when to reload

    objects = AppQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "source", "name"], name="app_name")]

    @property
    def is_served(self) -> bool:
        return not self.url.startswith(f"{self.SAMPLE_SCHEME}:")

    @property
    def can_sync(self) -> bool:
        return self.source == Source.ENGINE and self.is_served


class FunctionQuerySet(models.QuerySet["Function"]):
    def of(self, environment: Environment) -> Self:
        """`has_twin` says that another source has the same app and id, as when an export is opened beside its app."""
        namesakes = Function.objects.filter(key=OuterRef("key"), app__name=OuterRef("app__name"))
        twins = namesakes.filter(app__environment=environment).exclude(app=OuterRef("app"))
        own = self.filter(app__environment=environment).select_related("app").defer("config")
        return own.annotate(has_twin=Exists(twins))


class Function(models.Model):
    id = models.AutoField(primary_key=True)
    app = models.ForeignKey(App, models.PROTECT, related_name="functions")
    key = models.TextField(db_index=True)  # the id that the user wrote, without the app's prefix
    slug = models.TextField()  # the id on the wire
    name = models.TextField()
    triggers = models.JSONField(default=list)  # [{"event", "expression"} or {"cron"}]
    config = models.JSONField(default=dict)  # everything else, in its source's own terms
    paused_at = models.DateTimeField(null=True)
    archived_at = models.DateTimeField(null=True)

    objects = FunctionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["app", "slug"], name="function_slug")]

    @property
    def described_triggers(self) -> list[dict[str, Any]]:
        """A schedule gains its `words` and its `next_at`."""
        now = timezone.now()
        return [
            trigger | {"words": in_words(cron), "next_at": None if self.archived_at else next_tick(cron, now)}
            if (cron := trigger.get("cron"))
            else trigger
            for trigger in self.triggers
        ]

    @property
    def scope(self) -> dict[str, str]:
        """The filters that choose this function and no other."""
        names = {"app": self.app.name, "function": self.key}
        return names | {"source": self.app.source} if getattr(self, "has_twin", True) else names

    @property
    def has_schedule(self) -> bool:
        return any("cron" in trigger for trigger in self.triggers)


class SyncQuerySet(models.QuerySet["Sync"]):
    def newest_per_url(self) -> Self:
        return self.order_by("url", "-id").distinct("url")

    def page(self, cursor: str, size: int) -> Page:
        """Newest first. The cursor is the id of the last one already seen."""
        if cursor and not (cursor.isdecimal() and len(cursor) < 19):
            raise ValidationError("cursor: This is not the id of a sync. Start from the first page.")
        older = self.filter(id__lt=int(cursor)) if cursor else self
        syncs = list(older.select_related("app").order_by("-id")[: size + 1])
        return Page(syncs[:size], str(syncs[size - 1].id) if len(syncs) > size else None)

    def standing(self) -> Self:
        """Without the failures at a URL from which their app has since moved."""
        moved = Sync.objects.filter(app=OuterRef("app"), id__gt=OuterRef("id"), error="").exclude(url=OuterRef("url"))
        return self.filter(models.Q(error="") | ~Exists(moved))

    def failing(self) -> list["Sync"]:
        """For each URL tried within the last minute, its latest result if that is an error."""
        recent = self.standing().filter(checked_at__gt=Now() - timedelta(minutes=1))
        return [sync for sync in recent.select_related("app").newest_per_url() if sync.error]


class Sync(models.Model):
    """One result of asking an app for its functions. A repeat raises `count` and moves `checked_at`."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="syncs")
    app = models.ForeignKey(App, models.CASCADE, null=True, related_name="syncs")
    url = models.TextField()  # empty if the registration was too broken to name one
    error = models.TextField(default="")
    added = models.JSONField(default=list)
    removed = models.JSONField(default=list)
    is_removal = models.BooleanField(default=False)  # a person removed the app, and it was not asked
    request_ids = models.JSONField(default=list)  # the latest few, so that whoever asked can find the result
    count = models.IntegerField(default=1)
    created_at = models.DateTimeField(db_default=Now())
    checked_at = models.DateTimeField(db_default=Now())

    objects = SyncQuerySet.as_manager()
