"""PostgreSQL's notifications, on a connection of their own."""

from collections.abc import Callable, Iterable

import psycopg
from django.conf import settings
from django.db import connection

# A listener never writes, so only keepalives would tell it that the database's machine has gone.
_DEFAULTS = "connect_timeout=10 keepalives_idle=15 keepalives_interval=5 keepalives_count=3"


def own_connection_target() -> str:
    """For a connection that is kept, and so is not taken from the pool."""
    return psycopg.conninfo.make_conninfo(_DEFAULTS, **psycopg.conninfo.conninfo_to_dict(settings.DATABASE_URL))


async def listen(
    channels: Iterable[str], on_ready: Callable[[], None], on_notification: Callable[[str, str], None]
) -> None:
    """Runs until the connection fails. `on_notification` gets each one's channel and payload."""
    target = own_connection_target()
    with connection.wrap_database_errors:
        async with await psycopg.AsyncConnection.connect(target, autocommit=True, client_encoding="UTF8") as listener:
            for channel in channels:
                await listener.execute(f"LISTEN {channel}")
            on_ready()
            async for notification in listener.notifies():
                on_notification(notification.channel, notification.payload)
