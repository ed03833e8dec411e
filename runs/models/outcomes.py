from django.db import models

from db.fields import UNCHECKED
from events.models import Event
from runs.models.apps import Function
from runs.models.runs import Run


class Outcome(models.Model):
    """What an event did for one function that listens to its name, written when the event is routed."""

    class Kind(models.TextChoices):
        STARTED = "started"
        FILTERED_OUT = "filtered_out", "Filtered out"
        EXPRESSION_ERROR = "expression_error", "Expression error"
        DUPLICATE = "duplicate"
        DEBOUNCED = "debounced"
        BATCHED = "batched"
        RATE_LIMITED = "rate_limited", "Rate limited"
        SINGLETON_BUSY = "singleton_busy", "Singleton busy"

    IN_BATCH = "It waits for its batch to fill or time out."
    IN_DEBOUNCE = "It starts a run unless a later event takes its place."

    pk = models.CompositePrimaryKey("event", "function")
    function = models.ForeignKey(Function, related_name="+", **UNCHECKED)
    event = models.ForeignKey(Event, related_name="outcomes", **UNCHECKED)
    kind = models.TextField(choices=Kind)
    run = models.ForeignKey(Run, null=True, related_name="+", **UNCHECKED)  # the run started, or the one in its way
    detail = models.TextField(null=True)

    @property
    def has_started(self) -> bool:
        return self.kind == self.Kind.STARTED or (self.kind == self.Kind.BATCHED and self.run_id is not None)

    @property
    def is_held(self) -> bool:
        """Whether it may yet start a run."""
        return self.detail in (self.IN_BATCH, self.IN_DEBOUNCE)
