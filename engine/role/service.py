"""The engine role: a router, a dispatcher and the app poller on one event loop."""

import asyncio
import random
import signal
import time
from collections.abc import Callable

from django.conf import settings

from db.listening import listen
from db.thread import DatabaseThread
from engine.addresses import AddressRule
from engine.dispatch.calls import Clients
from engine.dispatch.gateways import open_gateway_session
from engine.dispatch.loop import Dispatcher
from engine.dispatch.retries import RetryPolicy
from engine.expressions import compile_expression
from engine.http import open_session
from engine.loops import persist
from engine.role.stopping import announce_stopping
from engine.routing.loop import Router
from engine.syncing.polling import Poller
from runs.models import Heartbeat

_SECONDS_BETWEEN_BEATS = Heartbeat.INTERVAL.total_seconds()


async def serve(stop_timeout: float, on_pulse: Callable[[bool], None]) -> None:
    """Runs until SIGTERM, and then until its calls have ended or `stop_timeout` seconds have passed.

    `on_pulse` is called every second, with whether the database has lately taken a heartbeat.
    """
    compile_expression("true")  # builds the parser now, which would otherwise stall the first run that needs it
    upkeep, addresses = DatabaseThread("upkeep"), AddressRule(settings.GATEWAY_ALLOW)
    async with open_session() as http, open_gateway_session(addresses) as gateways, asyncio.TaskGroup() as group:
        router = Router()
        dispatcher = Dispatcher(Clients(http, gateways), RetryPolicy(settings.RETRY_INTERVAL, random.random))
        asked_to_stop = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asked_to_stop.set)

        async def stop_when_asked() -> None:
            await asked_to_stop.wait()
            dispatcher.stop(stop_timeout)
            await persist(lambda: upkeep.run(announce_stopping), "announce the stop")

        loops = [
            router.run(),
            _listen({"stepwell_inbox": router.wake, "stepwell_jobs": dispatcher.wake}),
            _Heart(upkeep, on_pulse).run(),
            stop_when_asked(),
            Poller(http, upkeep).run(),
        ]
        tasks = [group.create_task(loop) for loop in loops]
        await dispatcher.run()
        for task in tasks:
            task.cancel()


async def _listen(wakers: dict[str, Callable[[str], None]]) -> None:
    def wake_all() -> None:
        for wake in wakers.values():
            wake("")  # for whatever came while nobody listened

    while True:
        await persist(lambda: listen(wakers, wake_all, lambda channel, text: wakers[channel](text)), "listen for work")


class _Heart:
    def __init__(self, database: DatabaseThread, on_pulse: Callable[[bool], None]) -> None:
        self._database, self._on_pulse = database, on_pulse
        self._ready_until = 0.0

    async def run(self) -> None:
        await asyncio.gather(self._record(), self._pulse())

    async def _record(self) -> None:
        while True:
            await persist(self._beat, "record a heartbeat")

    async def _beat(self) -> None:
        await self._database.run(Heartbeat.beat, "engine")
        self._ready_until = time.monotonic() + 2 * _SECONDS_BETWEEN_BEATS
        self._on_pulse(True)
        await asyncio.sleep(_SECONDS_BETWEEN_BEATS)

    async def _pulse(self) -> None:
        while True:
            self._on_pulse(time.monotonic() < self._ready_until)
            await asyncio.sleep(1)
