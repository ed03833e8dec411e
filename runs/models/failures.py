from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Upper

from access.models import Environment
from db.fields import UNCHECKED, IdField
from runs.models.apps import Function
from runs.models.runs import Run
from ui.filters import TimeRange


class FailureQuerySet(models.QuerySet["Failure"]):
    def of_runs(self, span: TimeRange) -> Self:
        """One for each run that failed in the range. These lie far closer together than the runs do."""
        return self.filter(is_final=True, **span.lookups("failed_at"))


class Failure(models.Model):
    """A failed run, or an attempt that waits for its retry, with its error group. Only triggers write these."""

    pk = models.CompositePrimaryKey("run", "step_key", "number")
    failed_at = models.DateTimeField()
    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    function = models.ForeignKey(Function, related_name="+", **UNCHECKED)
    number = models.IntegerField()  # of the attempt, or 0 for the run itself
    is_final = models.BooleanField()
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    step_key = IdField()
    chain_id = IdField(null=True)  # if it is final
    error_group = IdField()  # a hash of the function and the next three
    step = models.TextField()  # its label, or empty for the function's own code
    error_type = models.TextField()
    pattern = models.TextField()  # the message, with ids and amounts masked
    wording = models.TextField(null=True)  # if it is final: the error's type and message, unmasked
    # For searches, which would spend most of their time on changing the case.
    capitals = models.GeneratedField(expression=Upper("wording"), output_field=models.TextField(), db_persist=True)

    objects = FailureQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(
                fields=["error_group", "failed_at"], include=["is_final", "chain_id", "run"], name="failure_by_group"
            ),
            models.Index(
                fields=["environment", "failed_at"],
                include=["function", "chain_id", "run"],
                name="failure_by_time",
                condition=Q(is_final=True),
            ),
            models.Index(fields=["environment"], name="failure_retrying", condition=Q(is_final=False)),
        ]
