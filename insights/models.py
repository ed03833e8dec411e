from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from access.models import Environment
from db.fields import IdField, new_id


class SavedQuery(models.Model):
    id = IdField(primary_key=True, default=new_id)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="saved_queries")
    owner = models.TextField()  # from `insights.workbench.owners`
    is_shared = models.BooleanField(default=False)
    name = models.TextField()
    sql = models.TextField()
    chart = models.TextField(default="")  # as a query string; empty for the table
    updated_at = models.DateTimeField(auto_now=True)


class PastQuery(models.Model):
    """One time that a query was run from the page. Only its owner sees it."""

    id = IdField(primary_key=True, default=new_id)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="past_queries")
    owner = models.TextField()
    sql = models.TextField()
    created_at = models.DateTimeField(db_default=Now())
    summary = models.TextField()  # how it ended, in a few words
    result = models.BinaryField(null=True)  # kept only for the latest few


class Cancellation(models.Model):
    """A request to stop a query. It is kept for a while, since the query may not have connected yet."""

    label = models.TextField(primary_key=True)  # from `insights.queries.cancelling`
    created_at = models.DateTimeField(db_default=Now())


def as_owner(user_id: object) -> str:
    return f"user:{user_id}"


@receiver(pre_delete, sender=settings.AUTH_USER_MODEL)
def _forget_private_queries(instance: models.Model, **_: object) -> None:
    SavedQuery.objects.filter(owner=as_owner(instance.pk), is_shared=False).delete()
    PastQuery.objects.filter(owner=as_owner(instance.pk)).delete()
