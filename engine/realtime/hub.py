"""This process's subscribers. It listens to the database only while it has some."""

import asyncio
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import accumulate
from operator import attrgetter

from engine.loops import persist
from engine.realtime import wire
from engine.realtime.limits import MAX_BACKLOG_BYTES
from engine.realtime.messages import Message
from events.endpoint import Refusal

_SECONDS_TO_LISTEN = 5
# For the whole process.
MOST_SUBSCRIBERS, MOST_BYTES_BEHIND = 5_000, 128 * 2**20


class Backlog:
    """The frames that one subscriber has yet to be sent."""

    def __init__(self) -> None:
        self._frames: asyncio.Queue[tuple[str, int]] = asyncio.Queue()
        self.bytes = 0
        self._overflowed = False

    def add(self, frame: str, size: int) -> None:
        if self._overflowed:
            return
        self.bytes += size
        self._frames.put_nowait((frame, size))
        self._overflowed = self.bytes > MAX_BACKLOG_BYTES

    def abandon(self) -> None:
        self._frames, self.bytes, self._overflowed = asyncio.Queue(), 0, True

    async def take(self) -> str | None:
        """The next frame, or None where frames began to be lost."""
        if self._overflowed and self._frames.empty():
            return None
        frame, size = await self._frames.get()
        self.bytes -= size
        return frame


class Hub:
    def __init__(self) -> None:
        self._backlogs: dict[str, set[Backlog]] = {}
        self._subscribers = self._bytes_since_shedding = 0
        self._listener: asyncio.Task[None] | None = None
        # Clear only while there are subscribers and a message would not reach them.
        self._ready = asyncio.Event()
        self._ready.set()

    @contextmanager
    def subscribe(self, addresses: Collection[str]) -> Iterator[Backlog]:
        if self._subscribers >= MOST_SUBSCRIBERS:
            raise Refusal(503, f"This web process has {MOST_SUBSCRIBERS:,} subscribers already. Try again.")
        backlog = Backlog()
        self._subscribers += 1
        for address in addresses:
            self._backlogs.setdefault(address, set()).add(backlog)
        if self._listener is None:
            self._ready.clear()
            self._listener = asyncio.create_task(self._listen())
        try:
            yield backlog
        finally:
            self._subscribers -= 1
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
            self._bytes_since_shedding += size
            if self._bytes_since_shedding > MOST_BYTES_BEHIND // 8:
                self._shed()

    def _shed(self) -> None:
        """Drops the subscribers who are furthest behind. Those of one address share their frames, so it counts once."""
        self._bytes_since_shedding = 0
        size = attrgetter("bytes")
        slowest = sorted({max(backlogs, key=size) for backlogs in self._backlogs.values()}, key=size)
        held = accumulate(map(size, slowest))
        if too_much := next(
            (one.bytes for one, total in zip(slowest, held, strict=True) if total > MOST_BYTES_BEHIND), 0
        ):
            for backlog in set().union(*self._backlogs.values()):
                if backlog.bytes >= too_much:
                    backlog.abandon()
