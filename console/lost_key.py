"""Going on without the secret key that a database was used with."""

import click
from django.db import connection, transaction

from access.audit import Actor, terminal_user
from access.models import Environment, Key
from console.stamp import DEV, Stamp
from console.startup import read_stamp
from engine.syncing.watching import served_apps
from ui.formats import counted


@transaction.atomic
def forget_key() -> None:
    """Every request reads the signing keys, so those must go. Other secrets are found to be unreadable one by one."""
    for environment in Environment.objects.all():
        deleted, _ = environment.keys.exclude(encrypted=None).delete()
        summary = f"Forget the secret key, deleting {counted(deleted, 'signing key')}"
        Actor(environment, terminal_user()).record("forget secret key", summary)
    Stamp(read_stamp().mode, key_fingerprint=None).write(connection.connection)


def require_signing_keys(given_to: Environment | None) -> None:
    """Before an engine starts. Apps would refuse its calls, and their open runs would use up their retries and fail."""
    with_keys = Key.objects.filter(kind=Key.Kind.SIGNING, revoked_at=None).values("environment")
    unsigned = Environment.objects.filter(id__in=served_apps().values("environment")).exclude(id__in=with_keys)
    if names := sorted(one.name for one in unsigned if one.name != DEV and one != given_to):
        raise click.ClickException(
            f"There is no signing key for the apps of {', '.join(names)}, so their runs would fail. Give production's "
            "with --signing-key. Or start with --role web, make new ones under Settings, Keys, and put them in the "
            "apps before you start the engine."
        )
