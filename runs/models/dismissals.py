from django.db import models
from django.db.models.functions import Now

from db.fields import IdField


class Dismissal(models.Model):
    """A decision that a failure needs no replay. It holds for the run's whole chain of replays."""

    chain_id = IdField(primary_key=True)  # the id of the chain's first run
    created_at = models.DateTimeField(db_default=Now())
    actor = models.TextField()
    note = models.TextField()


class Remedy(models.Model):
    """A view of everything that was done about failures: each replay that was not cancelled, and each dismissal."""

    chain_id = IdField(primary_key=True)  # not unique, but Django needs a key
    rank = models.IntegerField()  # the place in `runs.ledger.Recovery` of the state that it gives its chain

    class Meta:
        managed = False
