"""Group commit: requests that arrive together share one transaction, and each learns its own fate."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from db.errors import PATIENCE_SECONDS, Overloaded

Request = TypeVar("Request")
# Commits the requests and returns, for each, why it was refused, or None.
Writer = Callable[[list[Request]], Awaitable[list[Exception | None]]]
Result = asyncio.Future[Exception | None]

_ROWS_PER_COMMIT = 2_000
_BYTES_PER_COMMIT = 16 * 2**20
# A row in memory is about a kilobyte however few bytes it came in, so bounding bodies is not enough.
_ROWS_WAITING = 20_000
# Below this many rows, most of a commit's cost is fixed. So it overlaps no other, and waits a moment for company.
MANY_ROWS, _GATHER_SECONDS = 300, 0.002


class GroupCommit(Generic[Request]):
    def __init__(self, *writers: Writer[Request]) -> None:
        """With one writer, requests are committed in the order in which they came."""
        self._free = list(reversed(writers))
        self._waiting: deque[tuple[Request, int, int, Result, float]] = deque()
        self._rows_waiting = 0
        self._senders = 0  # how many were waiting as the last commit ended, and so are likely to be back
        self._writes: set[asyncio.Task[None]] = set()
        self._gathering: asyncio.TimerHandle | None = None
        self._watch: asyncio.TimerHandle | None = None

    def refuse_if_full(self) -> None:
        if self._rows_waiting > _ROWS_WAITING:
            raise Overloaded

    async def commit(self, request: Request, rows: int, size: int) -> None:
        """Returns once the request is committed. Raises `Overloaded` only for one that has not been tried."""
        self.refuse_if_full()
        self._rows_waiting += rows
        result = asyncio.get_running_loop().create_future()
        self._waiting.append((request, rows, size, result, time.monotonic() + PATIENCE_SECONDS))
        self._write_if_due()
        if self._watch is None:
            self._watch = asyncio.get_running_loop().call_later(1, self._refuse_overdue)
        if error := await result:
            try:
                raise error
            finally:
                del error, result  # or its traceback would hold the request in a cycle, until a collection

    def _refuse_overdue(self) -> None:
        while self._waiting and self._waiting[0][-1] < time.monotonic():
            _, rows, _, result, _ = self._waiting.popleft()
            self._rows_waiting -= rows
            _tell(result, Overloaded())
        self._watch = asyncio.get_running_loop().call_later(1, self._refuse_overdue) if self._waiting else None

    def _write_if_due(self) -> None:
        while self._free and self._rows_waiting >= MANY_ROWS:
            self._start_writing()
        if self._waiting and not self._writes:
            if len(self._waiting) >= self._senders:
                self._start_writing()
            elif self._gathering is None:
                self._gathering = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._start_writing)

    def _start_writing(self) -> None:
        if self._gathering:
            self._gathering.cancel()
        self._gathering = None
        requests, results, row_count, byte_count = [], [], 0, 0
        while self._waiting and row_count < _ROWS_PER_COMMIT and byte_count < _BYTES_PER_COMMIT:
            request, rows, size, result, _ = self._waiting.popleft()
            requests.append(request)
            results.append(result)
            row_count += rows
            byte_count += size
        self._rows_waiting -= row_count
        self._writes.add(asyncio.create_task(self._write(self._free.pop(), requests, results)))

    async def _write(self, writer: Writer[Request], requests: list[Request], results: list[Result]) -> None:
        try:
            errors = await writer(requests)
        except Exception as error:
            errors = [error] * len(requests)
        self._writes.remove(asyncio.current_task())  # type: ignore[arg-type]
        self._free.append(writer)
        self._senders = len(requests) + len(self._waiting)
        self._write_if_due()
        for result, outcome in zip(results, errors, strict=True):
            _tell(result, outcome)


def _tell(result: Result, outcome: Exception | None) -> None:
    if not result.cancelled():  # a request whose sender has gone is stored all the same
        result.set_result(outcome)
