from django.db import models

from access.models import Environment
from db.fields import UNCHECKED, IdField


class Measure(models.TextChoices):
    """What a rollup counts. Its `owner` is a function's id, except where said."""

    STARTED = "started"  # runs by when they started; `name` is how they ended, or "open"
    ENDED = "ended"  # runs by when they ended, with `active_ms`; `name` is the status
    FAILED = "failed"  # failed runs by when they ended; `name` is the label of the step to blame, or empty
    ERRORS = "errors"  # failed runs by when they ended, while they are kept; `name` is their error group
    OPEN = "open"  # open runs by when they were queued; `name` is the status
    STEPS = "steps"  # each step's latest attempt by when it started, with `duration_ms`; `name` is its label
    ALL_STEPS = "all_steps"  # those again, added up by compaction: `name` is empty, and `owner` 0 is the environment
    SLOW_STEPS = "slow_steps"  # steps that took about a minute or more, again, by when they ended; `name` is empty
    EVENTS = "events"  # by when they were received; `name` is theirs, and `owner` is 0
    BACKLOG = "backlog"  # a peak and not a sum; `name` says whether `owner` is a function, an app or the environment


class _Counted(models.Model):
    start = models.DateTimeField()
    total = models.BigIntegerField()
    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    owner = models.IntegerField()
    measure = IdField(choices=Measure)
    name = IdField()

    class Meta:
        abstract = True


class Delta(_Counted):
    """A signed change to one minute's count. Triggers append these, so writers never wait for one another."""

    bin = models.SmallIntegerField(null=True)  # of the duration


class Rollup(_Counted):
    """The compacted deltas of one period. Each period is stored at several widths."""

    pk = models.CompositePrimaryKey("environment", "measure", "minutes", "start", "owner", "name")
    minutes = models.IntegerField()
    histogram = models.BinaryField(null=True)  # see `runs.rollups.histograms`


class Total(models.Model):
    """A function's compacted deltas of all time: its runs that ended with one status, or its steps."""

    pk = models.CompositePrimaryKey("environment", "owner", "name")
    total = models.BigIntegerField()
    environment = models.ForeignKey(Environment, related_name="+", **UNCHECKED)
    owner = models.IntegerField()
    name = IdField()  # the status, or "steps"
