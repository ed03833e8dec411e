from zoneinfo import ZoneInfo

from django.db import models
from django.db.models import Q

from db.fields import UNCHECKED, IdField, new_id
from events.models import Event
from runs.cron import clock_change, zone_of
from runs.models.apps import Function
from ui.paging import Page, keyset_page

_WHY = {
    "late": "Stepwell was down or behind when it was due",
    "missed": "Stepwell was down until after the next tick",
    "backfilled": "it was missed while Stepwell was down, and run later",
    "paused": "the function was paused, so its run was held",
    "removed": "a sync had removed the schedule, so it and the ticks after it do not run",
}


class TickQuerySet(models.QuerySet["Tick"]):
    def page(self, cursor: str | None, size: int) -> Page:
        return keyset_page(self, "due_at", cursor, size)


class Tick(models.Model):
    """One time at which a cron trigger was due, and what came of it."""

    class State(models.TextChoices):
        FIRED = "fired"
        LATE = "late"
        MISSED = "missed"  # no engine was running
        BACKFILLED = "backfilled"
        PAUSED = "paused"  # it fired while its function was paused, so its run was held
        REMOVED = "removed"  # the first that did not come, since a sync had removed its schedule

    id = IdField(primary_key=True, default=new_id)
    due_at = models.DateTimeField()
    fired_at = models.DateTimeField(null=True)
    noted_at = models.DateTimeField(null=True)  # when it was found to be missed, or its schedule was removed
    function = models.ForeignKey(Function, related_name="ticks", **UNCHECKED)
    cron = models.TextField()
    state = models.TextField(choices=State)
    event = models.ForeignKey(Event, null=True, related_name="+", **UNCHECKED)

    objects = TickQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["function", "due_at", "cron"], name="tick_once")]
        indexes = [
            models.Index(
                fields=["function", "noted_at"], name="tick_not_run", condition=Q(state__in=("missed", "removed"))
            )
        ]

    @property
    def zone(self) -> ZoneInfo:
        return zone_of(self.cron)

    @property
    def why(self) -> str | None:
        """None for one that fired just as its schedule reads."""
        clauses = "; ".join(filter(None, [_WHY.get(self.state), clock_change(self.cron, self.due_at)]))
        return f"{clauses[0].upper()}{clauses[1:]}." if clauses else None
