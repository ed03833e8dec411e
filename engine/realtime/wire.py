"""Carries messages between processes as PostgreSQL notifications, which hold under 8,000 bytes each.

A message is cut into pieces that are sent in one transaction. PostgreSQL gives every listener a transaction's
notifications together and in order, and transactions in the order of their commits.
"""

from collections.abc import Callable

import psycopg
from django.conf import settings
from django.db import connection

from engine.realtime.messages import Message
from engine.realtime.sql import sql

_CHANNEL = "stepwell_realtime"
_PIECE_LENGTH = 1_950  # characters of up to four bytes, with room left for the heading
# A listener never writes, so only these would tell it that the database's machine has gone.
_KEEPALIVES = "keepalives_idle=15 keepalives_interval=5 keepalives_count=3"


def send(batches: list[list[Message]]) -> list[Exception | None]:
    pieces = [piece for batch in batches for message in batch for piece in _cut(message)]
    # Numbered, because PostgreSQL delivers a transaction's identical notifications only once.
    sql.run("send_pieces", channel=_CHANNEL, pieces=[f"{number} {piece}" for number, piece in enumerate(pieces)])
    return [None] * len(batches)


async def listen(on_ready: Callable[[], None], on_message: Callable[[Message], None]) -> None:
    """Runs until the connection fails."""
    parameters = psycopg.conninfo.conninfo_to_dict(settings.DATABASE_URL)
    target = psycopg.conninfo.make_conninfo(f"connect_timeout=10 {_KEEPALIVES}", **parameters)
    with connection.wrap_database_errors:
        async with await psycopg.AsyncConnection.connect(target, autocommit=True, client_encoding="UTF8") as listener:
            await listener.execute(f"LISTEN {_CHANNEL}")
            on_ready()
            parts = []
            async for notification in listener.notifies():
                _, address, place, text = notification.payload.split(" ", 3)
                parts.append(text)
                if place == "last":
                    on_message(Message(address, "".join(parts)))
                    parts.clear()


def _cut(message: Message) -> list[str]:
    address, frame = message
    return [
        f"{address} {'more' if start + _PIECE_LENGTH < len(frame) else 'last'} {frame[start : start + _PIECE_LENGTH]}"
        for start in range(0, len(frame), _PIECE_LENGTH)
    ]
