"""The engine role: a router, a dispatcher and the app poller on one event loop."""

import asyncio
import random
import signal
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
from engine.routing.loop import Router
from engine.syncing.polling import Poller
from runs.models import Heartbeat


async def serve(stop_timeout: float) -> None:
    """Runs until SIGTERM, and then until its calls have ended or `stop_timeout` seconds have passed."""
    compile_expression("true")  # builds the parser now, which would otherwise stall the first run that needs it
    upkeep, addresses = DatabaseThread("upkeep"), AddressRule(settings.GATEWAY_ALLOW)
    async with open_session() as http, open_gateway_session(addresses) as gateways, asyncio.TaskGroup() as group:
        router = Router()
        dispatcher = Dispatcher(Clients(http, gateways), RetryPolicy(settings.RETRY_INTERVAL, random.random))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, dispatcher.stop, stop_timeout)
        loops = [
            router.run(),
            _listen({"stepwell_inbox": router.wake, "stepwell_jobs": dispatcher.wake}),
            _beat(upkeep),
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


async def _beat(database: DatabaseThread) -> None:
    while True:
        await persist(lambda: database.run(Heartbeat.beat, "engine"), "record a heartbeat")
        await asyncio.sleep(Heartbeat.INTERVAL.total_seconds())
