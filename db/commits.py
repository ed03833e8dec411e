"""Group commit: requests that arrive together share one transaction, and each learns its own fate."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from db.errors import PATIENCE_SECONDS, Overloaded
from db.thread import DatabaseThread

Request = TypeVar("Request")

_ROWS_PER_COMMIT = 2_000
_BYTES_PER_COMMIT = 16 * 2**20
# A row in memory is about a kilobyte however few bytes it came in, so bounding bodies is not enough.
_ROWS_WAITING = 20_000


class GroupCommit(Generic[Request]):
    def __init__(self, database: DatabaseThread, store: Callable[[list[Request]], list[Exception | None]]) -> None:
        """`store` commits the requests and returns, for each, why it was refused, or None."""
        self._database, self._store = database, store
        self._waiting: deque[tuple[Request, int, int, asyncio.Future[Exception | None], float]] = deque()
        self._rows_waiting = 0
        self._writer: asyncio.Task[None] | None = None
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
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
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

    async def _write(self) -> None:
        while self._waiting:
            requests, results, row_count, byte_count = [], [], 0, 0
            while self._waiting and row_count < _ROWS_PER_COMMIT and byte_count < _BYTES_PER_COMMIT:
                request, rows, size, result, _ = self._waiting.popleft()
                requests.append(request)
                results.append(result)
                row_count += rows
                byte_count += size
            self._rows_waiting -= row_count
            try:
                errors = await self._database.run(self._store, requests)
            except Exception as error:
                errors = [error] * len(requests)
            for result, outcome in zip(results, errors, strict=True):
                _tell(result, outcome)


def _tell(result: asyncio.Future[Exception | None], outcome: Exception | None) -> None:
    if not result.cancelled():  # a request whose sender has gone is stored all the same
        result.set_result(outcome)
