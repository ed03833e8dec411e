"""This process's subscribers. It listens to the database only while it has some."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from engine.loops import persist
from engine.realtime import wire
from engine.realtime.limits import MAX_BACKLOG_BYTES
from engine.realtime.messages import Message
from events.endpoint import Refusal

_SECONDS_TO_LISTEN = 5


class Backlog:
    """The frames that one subscriber has yet to be sent."""

    def __init__(self) -> None:
        self._frames: asyncio.Queue[tuple[str, int]] = asyncio.Queue()
        self._bytes = 0
        self._overflowed = False

    def add(self, frame: str, size: int) -> None:
        if self._overflowed:
            return
        self._bytes += size
        self._frames.put_nowait((frame, size))
        self._overflowed = self._bytes > MAX_BACKLOG_BYTES

    async def take(self) -> str | None:
        """The next frame, or None where frames began to be lost."""
        if self._overflowed and self._frames.empty():
            return None
        frame, size = await self._frames.get()
        self._bytes -= size
        return frame


class Hub:
    def __init__(self) -> None:
        self._backlogs: dict[str, set[Backlog]] = {}
        self._listener: asyncio.Task[None] | None = None
        # Clear only while there are subscribers and a message would not reach them.
        self._ready = asyncio.Event()
        self._ready.set()

    @contextmanager
    def subscribe(self, addresses: Collection[str]) -> Iterator[Backlog]:
        backlog = Backlog()
        for address in addresses:
            self._backlogs.setdefault(address, set()).add(backlog)
        if self._listener is None:
            self._ready.clear()
            self._listener = asyncio.create_task(self._listen())
        try:
            yield backlog
        finally:
            for address in addresses:
                self._backlogs[address].remove(backlog)
                if not self._backlogs[address]:
                    del self._backlogs[address]
            if self._listener and not self._backlogs:
                self._listener.cancel()
                self._listener = None
                self._ready.set()

    async def ready(self) -> None:
        """Returns once a message sent from now on would reach every subscriber of this process."""
        try:
            async with asyncio.timeout(_SECONDS_TO_LISTEN):
                while not self._ready.is_set():
                    await self._ready.wait()
        except TimeoutError:
            raise Refusal(503, "The database is unavailable, so realtime is too. Try again.") from None

    async def _listen(self) -> None:
        async def listen() -> None:
            try:
                await wire.listen(self._ready.set, self._deliver)
            finally:
                if self._listener is asyncio.current_task():
                    self._ready.clear()

        while self._listener is asyncio.current_task():
            await persist(listen, "listen for realtime messages")

    def _deliver(self, message: Message) -> None:
        if backlogs := self._backlogs.get(message.address):
            size = len(message.frame.encode())
            for backlog in backlogs:
                backlog.add(message.frame, size)
