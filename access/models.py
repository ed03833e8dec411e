from django.conf import settings
from django.contrib.postgres.indexes import GinIndex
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

    def lock(self) -> None:
        """Changes to its keys and settings take turns until the transaction ends. Events and runs go on meanwhile."""
        Environment.objects.select_for_update(no_key=True).get(id=self.id)


class Membership(models.Model):
    """A user's role in one environment. A site admin (Django's superuser) needs none, being admin of all."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships", db_index=False)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="memberships")
    role = models.SmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "environment"], name="one_role_per_environment")]


class SetupLink(models.Model):
    """Lets whoever holds it choose a user's password, once. One without a user makes the first."""

    digest = models.TextField(primary_key=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    expires_at = models.DateTimeField()


class PasswordAttempt(models.Model):
    """A recent try of a password that has not proved right."""

    username = models.TextField()
    source = models.TextField()  # an address, or a browser in which this user has logged in before
    created_at = models.DateTimeField(db_default=Now())


class Key(models.Model):
    class Kind(models.TextChoices):
        EVENT = "event", "event key"
        SIGNING = "signing", "signing key"
        API = "api", "API token"

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="keys")
    kind = models.TextField(choices=Kind)
    name = models.TextField(default="")
    digest = models.TextField(unique=True)
    # Only a signing key must be read back; the others are only ever compared.
    encrypted = models.TextField(null=True)
    role = models.SmallIntegerField(choices=Role, default=Role.OPERATOR)
    # Of an environment's signing keys, the one chosen last signs. All are accepted.
    chosen_at = models.DateTimeField(null=True)
    from_options = models.BooleanField(default=False)
    created_by = models.TextField(default="")
    created_at = models.DateTimeField(auto_now_add=True)
    # The row stays, so that a start with the same option does not bring the key back.
    revoked_at = models.DateTimeField(null=True)


class AuditEntry(models.Model):
    id = IdField(primary_key=True, default=new_id)
    created_at = models.DateTimeField(db_default=Now())
    # None for what concerns the whole installation, such as a new user.
    environment = models.ForeignKey(
        Environment, models.PROTECT, null=True, related_name="audit_entries", db_index=False
    )
    actor = models.TextField()
    verb = models.TextField()
    summary = models.TextField()
    reason = models.TextField()
    links = models.JSONField()

    class Meta:
        indexes = [
            models.Index(fields=["environment", "created_at"], name="audit_by_time"),
            GinIndex(fields=["links"], opclasses=["jsonb_path_ops"], name="audit_by_link"),
        ]
