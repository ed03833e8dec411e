from datetime import timedelta

from django.db import models
from django.db.models.functions import Now


class Heartbeat(models.Model):
    """When a role last proved that it can do its work."""

    INTERVAL = timedelta(seconds=5)

    role = models.TextField(primary_key=True)
    seen_at = models.DateTimeField()

    @staticmethod
    def beat(role: str) -> None:
        beat = Heartbeat(role=role, seen_at=Now())
        Heartbeat.objects.bulk_create([beat], update_conflicts=True, update_fields=["seen_at"], unique_fields=["role"])

    @classmethod
    def living_roles(cls) -> set[str]:
        return set(cls.objects.filter(seen_at__gt=Now() - 4 * cls.INTERVAL).values_list("role", flat=True))
