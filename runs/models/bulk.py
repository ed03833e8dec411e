from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from access.models import Environment
from db.fields import UNCHECKED, IdField, new_id
from runs.models.apps import Function
from runs.models.runs import Run


class BulkAction(models.Model):
    """A replay or a cancellation of many runs. Its items are fixed when it is drafted."""

    class Verb(models.TextChoices):
        REPLAY = "replay"
        CANCEL = "cancel"

    class State(models.TextChoices):
        DRAFT = "draft"
        RUNNING = "running"
        FINISHED = "finished"
        STOPPED = "stopped"

    id = IdField(primary_key=True, default=new_id)
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="bulk_actions", db_index=False)
    verb = models.TextField(choices=Verb)
    state = models.TextField(choices=State, default=State.DRAFT)
    query = models.TextField(default="")  # the filters that chose the runs; empty if they were chosen one by one
    actor = models.TextField()
    sql = models.TextField(default="")  # the Insights query whose result chose the runs, if one did
    reason = models.TextField(default="")
    from_failed_step = models.BooleanField(default=False)
    canary = models.IntegerField(null=True)  # how many must pass before the rest start
    rate = models.IntegerField(null=True)  # runs a minute
    brake = models.IntegerField(null=True)  # failed replays at which it stops
    resumes = models.ForeignKey(Function, models.SET_NULL, null=True, related_name="+", db_index=False)  # once finished
    total = models.IntegerField(default=0)
    done = models.IntegerField(default=0)
    skipped = models.IntegerField(default=0)
    failed = models.IntegerField(default=0)  # of the replays that were watched
    reached = IdField(default="")  # every item up to this run's has been dealt with
    turn = models.IntegerField(default=0)  # only a task that carries this number acts, so no two chains of tasks last
    stop_reason = models.TextField(default="")
    created_at = models.DateTimeField(db_default=Now())
    started_at = models.DateTimeField(null=True)
    paced_until = models.DateTimeField(null=True)  # when the rate next allows a run
    touched_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["environment", "started_at"], name="bulk_by_time"),
            models.Index(fields=["state"], name="bulk_unended", condition=Q(ended_at=None)),
        ]

    @property
    def left(self) -> int:
        return self.total - self.done - self.skipped

    @property
    def is_running(self) -> bool:
        return self.state == self.State.RUNNING


class BulkItem(models.Model):
    """One run of a bulk action. Unless it is skipped, it is done once the action has reached it."""

    pk = models.CompositePrimaryKey("action", "run")
    action = models.ForeignKey(BulkAction, related_name="items", **UNCHECKED)
    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    replay = models.ForeignKey(Run, null=True, related_name="+", **UNCHECKED)
    skip_reason = models.TextField(null=True)
    is_watched = models.BooleanField(db_default=False)  # a canary or a brake waits to see how its replay goes
    has_kin = models.BooleanField(db_default=True)  # so other runs may bear on whether it is replayed

    class Meta:
        indexes = [models.Index(fields=["action"], name="item_watched", condition=Q(is_watched=True))]
