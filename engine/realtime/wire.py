"""Carries messages between processes as PostgreSQL notifications, which hold under 8,000 bytes each.

A message is cut into pieces that are sent in one transaction. PostgreSQL gives every listener a transaction's
notifications together and in order, and transactions in the order of their commits.
"""

from collections.abc import Callable

from db import listening
from engine.realtime.messages import Message
from engine.realtime.sql import sql

_CHANNEL = "stepwell_realtime"
_PIECE_LENGTH = 1_950  # characters of up to four bytes, with room left for the heading


def send(batches: list[list[Message]]) -> list[Exception | None]:
    pieces = [piece for batch in batches for message in batch for piece in _cut(message)]
    # Numbered, because PostgreSQL delivers a transaction's identical notifications only once.
    sql.run("send_pieces", channel=_CHANNEL, pieces=[f"{number} {piece}" for number, piece in enumerate(pieces)])
    return [None] * len(batches)


async def listen(on_ready: Callable[[], None], on_message: Callable[[Message], None]) -> None:
    """Runs until the connection fails."""
    parts = []

    def gather(_channel: str, piece: str) -> None:
        _, address, place, text = piece.split(" ", 3)
        parts.append(text)
        if place == "last":
            on_message(Message(address, "".join(parts)))
            parts.clear()

    await listening.listen([_CHANNEL], on_ready, gather)


def _cut(message: Message) -> list[str]:
    address, frame = message
    return [
        f"{address} {'more' if start + _PIECE_LENGTH < len(frame) else 'last'} {frame[start : start + _PIECE_LENGTH]}"
        for start in range(0, len(frame), _PIECE_LENGTH)
    ]
