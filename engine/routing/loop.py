"""The router's asyncio shell."""

import asyncio
import time

from db.thread import DatabaseThread
from engine.loops import Alarm, persist
from engine.routing.passes import Passes, retry_set_aside

_POLL_SECONDS = 1  # in case a notification was missed
# A pass has a fixed cost. One event is routed at once, but a steady stream is left to gather for a moment.
_STREAM_ITEMS, _GATHER_SECONDS = 4, 0.02


class Router:
    def __init__(self) -> None:
        self._passes = Passes()
        self._database = DatabaseThread("router", on_connect=self._passes.begin_connection)
        self._alarm = Alarm()

    def wake(self, _announcement: str) -> None:
        self._alarm.ring()

    async def run(self) -> None:
        await persist(lambda: self._database.run(retry_set_aside), "retry the events that were set aside")
        while True:
            await persist(self._route, "route events")

    async def _route(self) -> None:
        done = await self._database.run(self._passes.route)
        if done and done.items >= _STREAM_ITEMS and not done.more_remain:
            await asyncio.sleep(_GATHER_SECONDS)
        elif done is None or done.is_last:
            seconds = await self._database.run(self._passes.seconds_until_due)
            # A deadline that has passed belongs to an environment that another engine is routing.
            pause = _POLL_SECONDS if seconds is None else min(max(seconds, _GATHER_SECONDS), _POLL_SECONDS)
            await self._alarm.wait_until(time.monotonic() + pause)
