from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from access.models import Environment
from db.fields import UNCHECKED, IdField
from runs.models import App, Run

FILES_APP = "Temporal files"  # a history names no namespace


class NamespaceQuerySet(models.QuerySet["Namespace"]):
    def live(self) -> Self:
        return self.filter(removed_at=None)


class Namespace(models.Model):
    """A namespace of one Temporal cluster. A removed one keeps its row, so that adding it again resumes its sync."""

    _SILENCE = timedelta(minutes=1)

    id = models.AutoField(primary_key=True)
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="namespaces")
    app = models.OneToOneField(App, models.PROTECT, related_name="namespace")
    address = models.TextField()  # host:port
    name = models.TextField()
    tls = models.BooleanField(default=False)
    ca_certificate = models.TextField(default="")  # PEM, trusted in place of the system's
    encrypted_api_key = models.TextField(default="")
    temporal_id = models.TextField(default="")  # Temporal's own id for it, which tells one cluster's from another's
    removed_at = models.DateTimeField(null=True)

    synced_at = models.DateTimeField(null=True)  # the last good sync
    error = models.TextField(default="")  # of the latest try
    followed_to = models.DateTimeField(null=True)  # the latest start or close that was listed, by Temporal's clock
    # A long listing that goes on beside the following, a page at a time: the backfill, a catching up or a sweep.
    scan_since = models.DateTimeField(null=True)
    scan_token = models.BinaryField(default=b"")
    scanned_at = models.DateTimeField(null=True)  # when the last one ended

    objects = NamespaceQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "address", "name"], name="namespace_address")]

    def __str__(self) -> str:
        return f"{self.address}/{self.name}"

    @property
    def is_neglected(self) -> bool:
        """No worker has tried to sync it lately."""
        return not self.error and self.synced_at is not None and timezone.now() - self.synced_at > self._SILENCE


class Execution(models.Model):
    """What Temporal knows a run by, and its raw history. One that is listed but not yet read has no run."""

    class Origin(models.TextChoices):
        """How it came from the `previous` run."""

        CONTINUED = "continued", "Continues"
        SCHEDULED = "scheduled", "Scheduled after"
        RETRY = "retry", "Retry of"
        RESET = "reset", "Reset of"
        REPLAY = "replay", "Replay of"

    run = models.OneToOneField(Run, primary_key=True, related_name="execution", **UNCHECKED)
    namespace = models.ForeignKey(Namespace, null=True, related_name="executions", **UNCHECKED)  # null from a file
    workflow_id = models.TextField()
    temporal_run_id = models.TextField()
    task_queue = models.TextField(db_default="")
    history = models.BinaryField(null=True)  # a serialised `temporal.api.history.v1.History`
    origin = models.TextField(choices=Origin, null=True)
    previous = models.ForeignKey(Run, null=True, related_name="+", **UNCHECKED)  # it may not be stored
    next = models.ForeignKey(Run, null=True, related_name="+", **UNCHECKED)  # as the closing event names it
    cancel_requested = models.BooleanField(db_default=False)

    is_closed = models.BooleanField(db_default=False)  # its history is final, and is never read again
    is_listed_closed = models.BooleanField(db_default=False)  # so its history can be read without describing it
    is_backfill = models.BooleanField(db_default=False)  # it gives way to new work until it has been read once
    listed_bytes = models.BigIntegerField(db_default=0)  # of its history, if it was closed when first listed
    transitions = models.BigIntegerField(db_default=0)  # Temporal's count, by which an older reading is told
    state = IdField(db_default="")  # a digest of the last description, which says whether to read the history again
    moved_at = models.DateTimeField(null=True)  # the longer it has been still, the less often it is described
    wake_at = models.DateTimeField(null=True)  # of its first timer or retry
    due_at = models.DateTimeField(null=True)  # when to read it next
    checked_at = models.DateTimeField(null=True)  # set while it is open; the least recent are described in turn
    failures = models.IntegerField(db_default=0)
    error = models.TextField(db_default="")  # why it could not be read

    class Meta:
        indexes = [
            models.Index(
                fields=["namespace", "is_backfill", "due_at"], name="execution_due", condition=Q(due_at__isnull=False)
            ),
            models.Index(
                fields=["namespace", "checked_at"], name="execution_open", condition=Q(checked_at__isnull=False)
            ),
            models.Index(fields=["namespace"], name="execution_unread", condition=Q(failures__gt=0)),
        ]


class TaskQueue(models.Model):
    app = models.ForeignKey(App, models.CASCADE, related_name="task_queues", db_index=False)
    name = models.TextField()
    backlog = models.BigIntegerField(default=0)
    last_poll_at = models.DateTimeField(null=True)
    unpolled = models.BooleanField(default=False)  # work is waiting, and no worker has polled lately
    checked_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["app", "name"], name="task_queue_name")]
