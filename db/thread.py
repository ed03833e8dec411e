"""Lets asyncio code run ordinary Django transactions."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import connection

from db.errors import TRANSIENT_ERRORS

T = TypeVar("T")


class DatabaseThread:
    """One thread, and so one connection, that runs its work in the order given."""

    def __init__(self, name: str, on_connect: Callable[[], None] = lambda: None) -> None:
        self._executor = ThreadPoolExecutor(1, name)
        self._on_connect = on_connect

    async def run(self, work: Callable[..., T], *arguments: object) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, self._run, work, arguments)

    def _run(self, work: Callable[..., T], arguments: tuple[object, ...]) -> T:
        try:
            if connection.connection is None:
                self._on_connect()
            return work(*arguments)
        except TRANSIENT_ERRORS:
            connection.close()
            raise
