from django.db import models
from django.db.models.functions import Now

from db.fields import IdField, new_id


class Role(models.IntegerChoices):
    """Each role can do all that the ones below it can."""

    VIEWER = 1
    OPERATOR = 2
    ADMIN = 3


class Environment(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.SlugField(unique=True, db_index=False)
    created_at = models.DateTimeField(auto_now_add=True)
    seeded_at = models.DateTimeField(null=True)  # when sample history was last added


class Key(models.Model):
    class Kind(models.TextChoices):
        EVENT = "event", "event key"
        SIGNING = "signing", "signing key"
        API = "api", "API token"

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="keys")
    kind = models.TextField(choices=Kind)
    digest = models.TextField(unique=True)
    # Only a signing key must be read back; the others are only ever compared.
    encrypted = models.TextField(null=True)
    role = models.SmallIntegerField(choices=Role, default=Role.OPERATOR)
    from_options = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)


class AuditEntry(models.Model):
    id = IdField(primary_key=True, default=new_id)
    created_at = models.DateTimeField(db_default=Now())
    environment = models.ForeignKey(Environment, models.PROTECT, related_name="audit_entries", db_index=False)
    actor = models.TextField()
    verb = models.TextField()
    summary = models.TextField()
    reason = models.TextField()
    links = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["environment", "created_at"], name="audit_by_time")]
