"""A load balancer's questions to a web process. They are answered in front of Django, whose threads may all be busy."""

import asyncio
from contextlib import suppress

from console.supervision import pulses
from console.supervision.probes import LIVE_PATH, readiness
from db.errors import TRANSIENT_ERRORS
from db.queries import run_sql
from db.thread import DatabaseThread
from events.endpoint import Receive, Scope, Send, send_json

_SECONDS_TO_ANSWER, _SECONDS_BETWEEN_CHECKS = 2, 5


class Probes:
    """It is ready whenever it could store an event. Engines and workers are no part of that."""

    def __init__(self) -> None:
        self._database = DatabaseThread("probes")
        self._check: asyncio.Task[bool] | None = None

    async def __call__(self, scope: Scope, _receive: Receive, send: Send) -> None:
        if scope["path"] == LIVE_PATH:
            await send_json(send, 200, {"live": True})
        else:
            waiting_for = [] if await self.has_database() else ["database"]
            await send_json(send, *readiness(waiting_for, pulses.local.is_stopping))

    async def has_database(self) -> bool:
        if self._check is None or self._check.done():  # one at a time, however many ask
            self._check = asyncio.create_task(self._ask())
        done, _ = await asyncio.wait([self._check], timeout=_SECONDS_TO_ANSWER)
        return any(check.result() for check in done)

    async def _ask(self) -> bool:
        with suppress(*TRANSIENT_ERRORS):
            return await self._database.run(_can_write)
        return False

    async def stay_connected(self) -> None:
        """With a connection of its own, so that busy pages do not make it unready and `doctor` sees an idle process."""
        while True:
            await self.has_database()
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)


def _can_write() -> bool:
    return bool(run_sql("SELECT NOT pg_is_in_recovery()")[0][0])
