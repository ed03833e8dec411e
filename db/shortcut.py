"""Runs a hot statement from the event loop itself, which spares it the two wake-ups of a `DatabaseThread`."""

import asyncio
from contextlib import suppress
from typing import Any

import psycopg
from django.db import connection

from db.statements import Row, Statement


class Shortcut:
    """It reports no error and never waits to connect. Its caller then goes the usual way, which does both."""

    def __init__(self, *settings: str) -> None:
        self._settings = ";".join(["SET timezone = 'UTC'", *settings])
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._connecting: asyncio.Task[None] | None = None

    def is_open(self) -> bool:
        """If it is not, it may be soon."""
        if self._connection and not self._connection.closed:
            return True
        if self._connecting is None or self._connecting.done():
            self._connecting = asyncio.create_task(self._connect())
        return False

    async def attempt(self, statement: Statement) -> list[Row] | None:
        """Commits it. After None it may still have been committed, if the connection broke."""
        if self.is_open() and self._connection:
            with suppress(psycopg.Error):
                cursor = await self._connection.execute(*statement, prepare=True, binary=True)
                return await cursor.fetchall()
        return None

    async def _connect(self) -> None:
        options: dict[str, Any] = connection.get_connection_params() | {"cursor_factory": None}
        try:
            opened = await psycopg.AsyncConnection.connect(**options, autocommit=True)
            await opened.execute(self._settings, prepare=False)
            self._connection = opened
        except psycopg.Error:
            await asyncio.sleep(1)  # before anyone tries again
