"""The router's asyncio shell."""

import time

from db.thread import DatabaseThread
from engine.loops import Alarm, persist, plan_for_queues
from engine.routing.passes import Passes

_POLL_SECONDS = 1  # in case a notification was missed


class Router:
    def __init__(self) -> None:
        self._passes = Passes()
        self._database = DatabaseThread("router", on_connect=plan_for_queues)
        self._alarm = Alarm()

    def wake(self) -> None:
        self._alarm.ring()

    async def run(self) -> None:
        while True:
            await persist(self._route, "route events")

    async def _route(self) -> None:
        pause = await self._database.run(self._passes.route)
        if pause != 0:
            await self._alarm.wait_until(time.monotonic() + min(pause or _POLL_SECONDS, _POLL_SECONDS))
