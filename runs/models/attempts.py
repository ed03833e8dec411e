from typing import Self

from django.db import models
from django.db.models import Q

from db.fields import UNCHECKED, IdField
from events.models import Event
from runs.models.runs import Execution, Run, Status

_HAS_USAGE = Q(model__isnull=False) | Q(input_tokens__isnull=False) | Q(output_tokens__isnull=False)


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def without_payloads(self) -> Self:
        return self.defer("input", "output", "error", "attributes")


class Attempt(Execution):
    """One attempt at a step. A step has no row of its own: it is its `latest` attempt.

    `duration_ms` is execution time, so it is null for a sleep, a wait or an invocation. A failed attempt that will be
    retried has the status `retrying` until the next one begins.
    """

    class Kind(models.TextChoices):
        RUN = "run", "Step"
        SLEEP = "sleep", "Sleep"
        WAIT = "wait", "Wait for event"
        SIGNAL = "signal", "Wait for signal"
        INVOKE = "invoke", "Invoke"
        FETCH = "fetch", "Fetch"
        AI = "ai", "AI inference"
        FUNCTION = "function", "Function code"  # what runs outside any step
        SPAN = "span", "Span"
        ACTIVITY = "activity", "Activity"
        LOCAL_ACTIVITY = "local_activity", "Local activity"
        SIGNAL_RECEIVED = "signal_received", "Signal received"
        SIGNAL_SENT = "signal_sent", "Signal sent"
        CANCEL_SENT = "cancel_sent", "Cancellation sent"
        UPDATE = "update", "Update"
        NEXUS = "nexus", "Nexus call"

    WAITS = (Kind.WAIT, Kind.SIGNAL, Kind.INVOKE)

    pk = models.CompositePrimaryKey("run", "step_key", "number")
    wake_at = models.DateTimeField(null=True)  # a sleep's end, a wait's deadline, or the next retry
    number = models.IntegerField()  # from 1
    position = models.IntegerField(null=True)  # set once the result is saved: its place in the order of completion
    follows = models.SmallIntegerField(null=True)  # how many saved results the app knew when it came to this step
    latest = models.BooleanField()
    is_bare = models.BooleanField(null=True)  # its app reads the output back with no wrapper around it
    run = models.ForeignKey(Run, related_name="attempts", **UNCHECKED)
    step_key = IdField()  # the source's id for the step, unique in its run
    parent_key = IdField(null=True)  # for nested spans
    name = models.TextField()
    kind = models.TextField(choices=Kind)
    input = models.TextField(null=True)  # JSON: recorded arguments, or a wait's event and condition
    model = models.TextField(null=True)
    reply_id = models.TextField(null=True)  # tells one model's reply from another; see `runs.usage`
    event = models.ForeignKey(Event, null=True, related_name="resumed", **UNCHECKED)  # what ended a wait
    # For a result that a rerun kept: the run in which the step executed. It has no times here, so it counts only there.
    kept_from = models.ForeignKey(Run, null=True, related_name="+", **UNCHECKED)
    child_run = models.ForeignKey(Run, null=True, related_name="+", **UNCHECKED)

    objects = AttemptQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["function", "started_at"], name="attempt_by_function"),
            # The few that Insights is often asked about.
            models.Index(fields=["function", "started_at"], name="attempt_with_usage", condition=_HAS_USAGE),
            models.Index(fields=["function", "started_at"], name="attempt_after_first", condition=Q(number__gt=1)),
            models.Index(fields=["run", "parent_key"], name="attempt_by_parent", condition=Q(parent_key__isnull=False)),
            models.Index(fields=["event"], name="attempt_by_event", condition=Q(event__isnull=False)),
            models.Index(fields=["child_run"], name="attempt_by_child", condition=Q(child_run__isnull=False)),
        ]

    @property
    def outcome(self) -> str:
        """How this attempt went, where `status` speaks for the whole step."""
        return Status.FAILED if self.status == Status.RETRYING else self.status
