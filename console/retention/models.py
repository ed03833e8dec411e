from django.db import models


class DiskSample(models.Model):
    """The size of the whole database, when it was first measured on one day."""

    day = models.DateField(primary_key=True)
    taken_at = models.DateTimeField()
    size = models.BigIntegerField()  # in bytes
