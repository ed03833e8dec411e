from datetime import datetime, timedelta
from typing import Self

from django.db import models
from django.utils import timezone

from access.models import Environment
from db.fields import IdField


class Retention(models.Model):
    """How long an environment keeps its history, and how far `console.retention` has come in deleting the rest."""

    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="+")
    days = models.IntegerField(null=True)  # null keeps everything
    horizon = models.DateTimeField(null=True)  # what ended before this may be gone; it never moves back

    # A lap goes through runs and events from the oldest on, and then keeps up with them as they expire.
    lap_began_at = models.DateTimeField(null=True)
    last_run_at = models.DateTimeField(null=True)
    last_run_id = IdField(default="")
    last_event_at = models.DateTimeField(null=True)
    last_event_id = IdField(default="")
    caught_up_at = models.DateTimeField(null=True)  # null while there is more to do

    @classmethod
    def of(cls, environment_id: int) -> Self:
        return cls.objects.filter(environment=environment_id).first() or cls(environment_id=environment_id)

    @property
    def words(self) -> str:
        """What deleted history is past."""
        is_in_force = self.days and (self.horizon is None or self.horizon <= timezone.now() - timedelta(self.days))
        return f"the {self.days:,}-day retention" if is_in_force else "an earlier retention"

    def has_passed(self, moment: datetime | None) -> bool:
        return bool(moment and self.horizon and moment < self.horizon)
