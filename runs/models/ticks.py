from django.db import models

from db.fields import UNCHECKED, IdField, new_id
from events.models import Event
from runs.models.apps import Function
from ui.paging import Page, keyset_page


class TickQuerySet(models.QuerySet["Tick"]):
    def page(self, cursor: str | None, size: int) -> Page:
        return keyset_page(self, "due_at", cursor, size)


class Tick(models.Model):
    """One time at which a cron trigger was due, and what came of it."""

    class State(models.TextChoices):
        FIRED = "fired"
        LATE = "late"
        MISSED = "missed"

    id = IdField(primary_key=True, default=new_id)
    due_at = models.DateTimeField()
    fired_at = models.DateTimeField(null=True)
    function = models.ForeignKey(Function, related_name="ticks", **UNCHECKED)
    cron = models.TextField()
    state = models.TextField(choices=State)
    event = models.ForeignKey(Event, null=True, related_name="+", **UNCHECKED)

    objects = TickQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["function", "due_at", "cron"], name="tick_once")]
