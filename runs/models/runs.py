from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Self

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import F, Q, Value
from django.db.models.functions import Cast, Coalesce
from django.db.models.lookups import GreaterThan, GreaterThanOrEqual

from access.models import Environment
from db.arrays import AnyOf, text_array
from db.fields import UNCHECKED, IdField
from events.models import Event
from runs.models.apps import Function, Source


class Status(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    RETRYING = "retrying"
    SLEEPING = "sleeping"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


OPEN_STATUSES = (Status.QUEUED, Status.RUNNING, Status.RETRYING, Status.SLEEPING, Status.WAITING)
# With several steps open, a run has the first of these that any of them has.
STATUS_PRECEDENCE = (Status.RUNNING.value, Status.RETRYING.value, Status.WAITING.value, Status.SLEEPING.value)

# Few runs last longer than this, and only those can reach into a range from well before it.
_BRIEF = timedelta(minutes=1)
_IS_LASTING = Q(ended_at__isnull=True) | Q(GreaterThan(F("ended_at") - F("queued_at"), _BRIEF))
_IS_TROUBLED = Q(status__in=("failed", "retrying"))
_IS_TIMED = Q(duration_ms__isnull=False)
_END = Coalesce("ended_at", Cast(Value("infinity"), models.DateTimeField()))


class Execution(models.Model):
    """What a run and an attempt both record. Wide columns come first, which saves their padding."""

    queued_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    duration_ms = models.FloatField(null=True)
    input_tokens = models.BigIntegerField(null=True)
    output_tokens = models.BigIntegerField(null=True)
    environment = models.ForeignKey(Environment, related_name="%(class)ss", **UNCHECKED)
    function = models.ForeignKey(Function, related_name="%(class)ss", **UNCHECKED)
    status = models.TextField(choices=Status)
    output = models.TextField(null=True)  # JSON, exactly as returned
    error = models.TextField(null=True)  # JSON, exactly as reported: name, message, stack, cause
    error_type = models.TextField(null=True)
    error_message = models.TextField(null=True)  # shortened for lists
    attributes = models.JSONField(null=True)

    class Meta:
        abstract = True

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_STATUSES

    @property
    def due_at(self) -> datetime | None:
        """When it could have started: queue delay counts from here."""
        return getattr(self, "scheduled_at", None) or self.queued_at


class RunQuerySet(models.QuerySet["Run"]):
    def open(self) -> Self:
        return self.filter(status__in=OPEN_STATUSES)

    def among(self, ids: Collection[str], column: str = "id") -> Self:
        """For many ids, which one array binds much faster than a list."""
        return self.filter(AnyOf(F(column), text_array(ids)))

    def locking(self) -> Self:
        """Reading it locks the runs, in the one order that every writer keeps."""
        return self.order_by("id").select_for_update(of=["self"], no_key=True)

    def lock(self) -> list[str]:
        """Returns the ids of those that exist."""
        return list(self.locking().values_list("id", flat=True))

    def troubled(self) -> Self:
        return self.filter(_IS_TROUBLED)

    def for_table(self) -> Self:
        return self.select_related("function__app").defer("output", "error", "attributes", "function__config")

    def within(self, since: datetime | None, until: datetime | None) -> Self:
        """Ended runs by when they ended, and open runs however old."""
        if since is None and until is None:
            return self
        ended = Q(ended_at__gte=since) if since else Q()
        if until is None:
            return self.filter(ended | Q(status__in=OPEN_STATUSES))
        return self.filter(ended & Q(ended_at__lt=until) | Q(status__in=OPEN_STATUSES), queued_at__lt=until)

    def split_at(self, since: datetime | None) -> list[Self]:
        """Runs that are open or ended from `since` on, in parts that each have an index to read, oldest part first.

        Taken whole, a short page would be searched for through all the history before the range.
        """
        if since is None:
            return [self]
        earlier = self.filter(_IS_LASTING, GreaterThanOrEqual(_END, since), queued_at__lt=since - _BRIEF)
        return [earlier, self.filter(queued_at__gte=since - _BRIEF)]


class Run(Execution):
    """`duration_ms` is wall-clock time from start to end; `active_ms` is the part in which code was executing."""

    queued_at = models.DateTimeField()
    scheduled_at = models.DateTimeField(null=True)  # set when the run was asked to start later
    active_ms = models.FloatField(null=True)
    id = IdField(primary_key=True)
    source = models.TextField(choices=Source)
    event = models.ForeignKey(Event, null=True, related_name="runs", **UNCHECKED)
    more_event_ids = ArrayField(models.TextField(), null=True)  # the rest of a batch
    failed_step = models.TextField(null=True)  # its name, for lists; null if the function's own code failed
    failed_step_key = IdField(null=True)
    cancel_reason = models.TextField(null=True)
    cancel_event = models.ForeignKey(Event, null=True, related_name="+", **UNCHECKED)
    replay_of = models.ForeignKey("self", null=True, related_name="replays", **UNCHECKED)
    original = models.ForeignKey("self", null=True, related_name="+", **UNCHECKED)  # first of a chain of replays
    parent = models.ForeignKey("self", null=True, related_name="children", **UNCHECKED)
    # For runs that execute elsewhere: their own id and status word, and whether part of the trace never came.
    external_id = models.TextField(null=True)
    external_status = models.TextField(null=True)
    copied_from = models.TextField(choices=Source, null=True)  # if it was read from an export: its source there
    incomplete = models.BooleanField(db_default=False)
    is_edited = models.BooleanField(db_default=False)  # a replay whose payload a person changed
    is_sample = models.BooleanField(db_default=False)  # made up by `stepwell seed`

    objects = RunQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["environment", "queued_at"], name="run_by_time"),
            models.Index(fields=["function", "queued_at"], name="run_by_function"),
            models.Index(fields=["environment", "ended_at"], name="run_by_end", condition=Q(ended_at__isnull=False)),
            models.Index("environment", "queued_at", _END, "function", name="run_lasting", condition=_IS_LASTING),
            models.Index("environment", "queued_at", _END, "function", name="run_troubled", condition=_IS_TROUBLED),
            # Most runs complete, so a scan by time finds those at once; this finds the rare ones.
            models.Index(
                "environment",
                "status",
                "queued_at",
                _END,
                "function",
                name="run_by_status",
                condition=~Q(status="completed"),
            ),
            models.Index(
                fields=["environment", "duration_ms", "ended_at"], name="run_by_duration", condition=_IS_TIMED
            ),
            models.Index(
                fields=["function", "duration_ms", "ended_at"], name="run_by_own_duration", condition=_IS_TIMED
            ),
            models.Index(fields=["active_ms"], name="run_by_active", condition=Q(active_ms__isnull=False)),
            models.Index(fields=["event"], name="run_by_event"),
            models.Index(fields=["environment"], name="run_of_batch", condition=Q(more_event_ids__isnull=False)),
            GinIndex(fields=["more_event_ids"], name="run_by_more_events", condition=Q(more_event_ids__isnull=False)),
            models.Index(fields=["original", "status"], name="run_by_original", condition=Q(original__isnull=False)),
            *(
                models.Index(fields=[field], name=f"run_by_{field}", condition=Q(**{f"{field}__isnull": False}))
                for field in ("replay_of", "parent", "cancel_event", "external_id")
            ),
        ]

    @property
    def chain_id(self) -> str:
        return self.original_id or self.id

    @property
    def event_ids(self) -> list[str]:
        return [self.event_id, *(self.more_event_ids or ())] if self.event_id else []
