"""Going on without the secret key that a database was used with."""

import click
from django.db import connection, transaction

from access.audit import Actor, terminal_user
from access.models import Environment, Key
from console.stamp import Stamp
from console.startup import read_stamp
from console.takeover import CLOSING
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


def unsigned_environments() -> list[str]:
    """Those that have apps and no signing key, but for the one that `start` closed when it took over from `dev`."""
    with_keys = Key.objects.filter(kind=Key.Kind.SIGNING, revoked_at=None).values("environment")
    unsigned = Environment.objects.filter(id__in=served_apps().values("environment")).exclude(id__in=with_keys)
    return sorted(unsigned.exclude(audit_entries__verb=CLOSING).values_list("name", flat=True))


def require_signing_keys() -> None:
    """Before an engine starts. Apps would refuse its calls, and their open runs would use up their retries and fail."""
    if names := unsigned_environments():
        raise click.ClickException(
            f"There is no signing key for the apps of {', '.join(names)}, so their runs would fail. Give production's "
            "with --signing-key. Or start with --role web, make new ones under Settings, Keys, and put them in the "
            "apps before you start the engine."
        )
