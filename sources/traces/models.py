from django.db import models
from django.db.models import Q

from access.models import Environment
from db.fields import UNCHECKED, IdField
from runs.models import Run, Source


class Assembly(models.Model):
    """A run that spans are added to. Its writers take turns by locking this row, which exists before the run does."""

    heard_at = models.DateTimeField()
    due_at = models.DateTimeField(null=True)  # when it is to be looked at again, if no span comes first
    span_count = models.BigIntegerField()  # repeats included, and those that have moved on to a task
    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    is_task = models.BooleanField()
    id = IdField(primary_key=True)  # the run's
    source = models.TextField(choices=Source)
    external_id = models.TextField()

    class Meta:
        indexes = [models.Index(fields=["due_at"], name="assembly_due", condition=Q(due_at__isnull=False))]


class TaskSpan(models.Model):
    """A span that is not in its trace's run but in a Celery task's, where its children must follow it."""

    pk = models.CompositePrimaryKey("trace", "span_id")
    trace = models.ForeignKey(Assembly, related_name="+", **UNCHECKED)
    span_id = IdField()
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    step_key = IdField()

    class Meta:
        indexes = [models.Index(fields=["run"], name="task_span_by_run")]
