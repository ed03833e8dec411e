from django.db import models
from django.db.models import Q

from access.models import Environment
from db.fields import UNCHECKED, IdField
from runs.models.apps import Function
from runs.models.runs import Run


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

    class Meta:
        indexes = [
            models.Index(
                fields=["error_group", "failed_at"], include=["is_final", "chain_id", "run"], name="failure_by_group"
            ),
            models.Index(fields=["environment"], name="failure_retrying", condition=Q(is_final=False)),
        ]
