"""Keeps a call from leaving once its lease may have gone.

An engine that was frozen wakes with calls still to send, whose steps another engine may since have run and saved.
Their answers would be ignored, but the app would have done the work again.
"""

import time
from dataclasses import dataclass
from datetime import timedelta

from aiohttp import BytesPayload
from aiohttp.abc import AbstractStreamWriter

LEASE = timedelta(seconds=15)
_BYTES_PER_WRITE = 2**16


@dataclass(slots=True)
class Lease:
    """The least that this engine knows of one. By the wall clock, which goes on while a machine is suspended."""

    held_until: float
    has_withheld: bool = False

    def lets_send(self) -> bool:
        self.has_withheld |= time.time() >= self.held_until
        return not self.has_withheld


class LeasedBody(BytesPayload):
    """Looks at the lease at the last moment: after connecting, and before each piece that the socket takes."""

    def __init__(self, body: bytes, content_type: str, lease: Lease) -> None:
        super().__init__(b"", content_type=content_type)
        self._value, self._size, self._lease = body, len(body), lease

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        body = self._value[:content_length]
        for start in range(0, len(body), _BYTES_PER_WRITE):
            piece = body[start : start + _BYTES_PER_WRITE]
            if not self._lease.lets_send():
                raise ConnectionAbortedError
            await writer.write(piece)
