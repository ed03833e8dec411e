from django.db import connection, transaction

from access.audit import Actor, terminal_user
from access.models import Environment
from console.stamp import Stamp
from console.startup import read_stamp
from ui.formats import counted


@transaction.atomic
def forget_key() -> None:
    """Every request reads the signing keys, so those must go. Other secrets are found to be unreadable one by one."""
    for environment in Environment.objects.all():
        deleted, _ = environment.keys.exclude(encrypted=None).delete()
        summary = f"Forget the secret key, deleting {counted(deleted, 'signing key')}"
        Actor(environment, terminal_user()).record("forget secret key", summary)
    Stamp(read_stamp().mode, key_fingerprint=None).write(connection.connection)
