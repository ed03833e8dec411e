from django.db import models
from django.db.models.functions import Now

from db.fields import IdField


class Dismissal(models.Model):
    """A decision that a failure needs no replay. It holds for the run's whole chain of replays."""

    chain_id = IdField(primary_key=True)  # the id of the chain's first run
    created_at = models.DateTimeField(db_default=Now())
    actor = models.TextField()
    note = models.TextField()
