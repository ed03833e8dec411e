from typing import Self

from django.contrib.postgres.indexes import GinIndex, OpClass
from django.db import models
from django.db.models import Func, OuterRef, Q, Subquery
from django.db.models.functions import Left
from django.db.models.lookups import Exact

from access.models import Environment
from db.fields import UNCHECKED, IdField


class Scalars(Func):
    """Every string and number in a payload, at any depth, as one array."""

    template = (
        "jsonb_path_query_array(%(expressions)s, "
        """'strict $.** ? (@.type() == "string" || @.type() == "number")')"""
    )
    output_field = models.JSONField()


# A sender's id may be longer than an index entry can be.
_INDEXED_ID_LENGTH = 200
_EXTERNAL_ID_START = Left("external_id", _INDEXED_ID_LENGTH)


def has_external_id(external_id: str) -> Q:
    """In the form that the index serves."""
    return Q(Exact(_EXTERNAL_ID_START, external_id[:_INDEXED_ID_LENGTH]), external_id=external_id)


class WebhookQuerySet(models.QuerySet["Webhook"]):
    def live(self) -> Self:
        return self.filter(deleted_at=None)

    def for_table(self) -> Self:
        latest = Event.objects.filter(webhook=OuterRef("id")).order_by("-received_at").values("received_at")[:1]
        return self.live().annotate(last_event_at=Subquery(latest)).order_by("label")


class Webhook(models.Model):
    """A secret URL that turns any JSON into an event. A deleted one keeps its row, which its events still name."""

    id = models.AutoField(primary_key=True)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="webhooks")
    label = models.TextField()
    event_name = models.TextField()
    name_path = models.TextField(default="")
    id_path = models.TextField(default="")
    digest = models.TextField(unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    url_issued_at = models.DateTimeField()
    deleted_at = models.DateTimeField(null=True)

    objects = WebhookQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["environment", "label"], condition=Q(deleted_at=None), name="webhook_label")
        ]


class EventQuerySet(models.QuerySet["Event"]):
    def for_table(self) -> Self:
        return self.select_related("webhook").defer("payload", "data", "extras")


class Event(models.Model):
    class Origin(models.TextChoices):
        EVENT_API = "event_api", "Event API"
        CONSOLE = "console", "Console"
        JSON_API = "json_api", "JSON API"
        COMMAND_LINE = "command_line", "Command line"
        ENGINE = "engine", "Engine"
        WEBHOOK = "webhook", "Webhook"
        CRON = "cron", "Cron schedule"
        STEP = "step", "Invoking step"
        REST_API = "rest_api", "REST API"
        EDIT = "edit", "Edit of a run"  # made for one run
        SAMPLE = "sample", "Sample data"
        SOURCE = "source", "Outside source"  # the input of a run that executes elsewhere

    NEVER_ROUTED = (Origin.EDIT, Origin.SAMPLE, Origin.SOURCE)

    id = IdField(primary_key=True)
    received_at = models.DateTimeField()
    ts = models.BigIntegerField()  # the sender's own time, in milliseconds
    environment = models.ForeignKey(Environment, related_name="events", **UNCHECKED)
    duplicate = models.BooleanField(db_default=False)
    name = models.TextField()
    origin = models.TextField(choices=Origin)
    webhook = models.ForeignKey(Webhook, null=True, related_name="events", **UNCHECKED)
    external_id = models.TextField(null=True)  # the sender's id, which deduplicates
    payload = models.TextField()  # `data` exactly as sent
    data = models.JSONField()  # the same, cleaned for queries
    extras = models.TextField(null=True)  # `user`, `v` and `meta` exactly as sent, as one JSON object

    objects = EventQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["environment", "received_at"], name="event_by_time"),
            models.Index(fields=["environment", "name", "received_at"], name="event_by_name"),
            models.Index(
                fields=["webhook", "received_at"], condition=Q(webhook__isnull=False), name="event_by_webhook"
            ),
            models.Index(_EXTERNAL_ID_START, condition=Q(external_id__isnull=False), name="event_by_external_id"),
            GinIndex(OpClass(Scalars("data"), "jsonb_path_ops"), name="event_by_value"),
        ]


class InboxItem(models.Model):
    """Something the router has yet to act on: an event, or the end of a run."""

    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    size = models.IntegerField(db_default=0)  # of the payload, so that one pass loads a bounded amount
    only_function_id = models.IntegerField(null=True)  # set when the event invokes one function
    event = models.ForeignKey(Event, null=True, related_name="+", **UNCHECKED)
    # Copied from the event, so that one that nothing listens to is never read.
    event_name = models.TextField(db_default="")
    received_at = models.DateTimeField(null=True)
    ended_run_id = IdField(null=True)
    error = models.TextField(null=True)  # why the router set it aside

    class Meta:
        db_table = "events_inbox"
        indexes = [models.Index(fields=["environment", "id"], name="inbox_in_order")]
