"""Bounds the requests that a route holds at once, and their bytes, so that a flood is refused and not kept."""

from collections.abc import Awaitable, Callable
from typing import Any

from db.errors import Overloaded

# uvicorn reads this much of a body whether or not the route has asked for it yet.
_READ_AHEAD_BYTES = 320 * 2**10


class Room:
    def __init__(self, most_requests: int, most_bytes: int) -> None:
        self.free_places, self.free_bytes = most_requests, most_bytes


class Place:
    """One request's part of a room. Bytes count as they arrive, so a mere promise of many shuts nobody out."""

    __slots__ = ("_receive", "_room", "_taken", "received")

    def __init__(self, room: Room, scope: Any, receive: Callable[[], Awaitable[Any]]) -> None:
        self._room, self._receive, self.received = room, receive, 0
        self._taken = _expected_bytes(scope)

    def __enter__(self) -> "Place":
        room = self._room
        if not room.free_places or self._taken > room.free_bytes:
            raise Overloaded
        room.free_places -= 1
        room.free_bytes -= self._taken
        return self

    def __exit__(self, *_: object) -> None:
        self._room.free_places += 1
        self._room.free_bytes += self._taken

    async def receive(self) -> Any:
        message = await self._receive()
        self.received += len(message.get("body", b""))
        if (more := self.received - self._taken) > 0:
            if more > self._room.free_bytes:
                raise Overloaded
            self._room.free_bytes -= more
            self._taken += more
        return message


def _expected_bytes(scope: Any) -> int:
    """What may be in memory before the first of the body is asked for. The HTTP parser has checked the length."""
    for name, value in scope["headers"]:
        if name == b"content-length":
            return min(int(value), _READ_AHEAD_BYTES)
    return 0
