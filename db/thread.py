"""Lets asyncio code run ordinary Django transactions."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import connection

from db.errors import TRANSIENT_ERRORS
from db.queries import run_sql

T = TypeVar("T")

# Well within a lease: an engine that waits this long for a frozen one's locks renews none of its own meanwhile.
IDLE_SECONDS = 5.0
# The second covers a client that stops reading a large result.
_TIMEOUTS = ["idle_in_transaction_session_timeout", "tcp_user_timeout"]


class DatabaseThread:
    """One thread, and so one connection, that runs its work in the order given.

    A connection that `on_connect` sets up is the thread's own. PostgreSQL ends it if it falls silent in a transaction,
    or a process that is frozen or cut off would keep its locks, and stop every other.
    """

    def __init__(self, name: str, on_connect: Callable[[], None] = lambda: None) -> None:
        self._executor = ThreadPoolExecutor(1, name)
        self._on_connect = on_connect
        self._is_own = False
        self._idle_seconds: float | None = None  # as set on the connection
        self._leeway_seconds = self._leeway_until = 0.0

    async def run(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, self._run, work, arguments)

    def _run(self, work: Callable[..., T], arguments: tuple[object, ...]) -> T:
        began, was_connected = time.monotonic(), connection.connection is not None
        try:
            if not was_connected:
                self._on_connect()
                self._is_own, self._idle_seconds = connection.connection is not None, None
            if self._is_own:
                self._limit_idling(self._leeway_seconds if began < self._leeway_until else IDLE_SECONDS)
            return work(*arguments)
        except TRANSIENT_ERRORS:
            if was_connected or self._is_own:
                # Or the pool would try its other dead connections one by one, and pass on this one's settings.
                connection.pool.drain()  # type: ignore[attr-defined]
            connection.close()
            self._is_own = False
            raise
        finally:
            # Work that is only slow must not be cut short each time that it is tried.
            if (seconds := time.monotonic() - began) > IDLE_SECONDS / 2:
                self._leeway_seconds, self._leeway_until = 2 * seconds, time.monotonic() + 5

    def _limit_idling(self, seconds: float) -> None:
        if seconds != self._idle_seconds:
            run_sql(";".join(f"SET {name} = {seconds * 1000:.0f}" for name in _TIMEOUTS))
            self._idle_seconds = seconds
