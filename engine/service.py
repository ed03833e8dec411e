"""The engine role: a router, a dispatcher and the app poller on one event loop."""

import asyncio
import random
import signal
from collections.abc import Callable

import psycopg
from django.conf import settings
from django.db import connection

from db.thread import DatabaseThread
from engine.dispatch.loop import Dispatcher
from engine.dispatch.retries import RetryPolicy
from engine.expressions import compile_expression
from engine.http import open_session
from engine.loops import persist
from engine.routing.loop import Router
from engine.syncing.polling import Poller
from runs.models import Heartbeat


async def serve() -> None:
    """Runs until SIGTERM."""
    compile_expression("true")  # builds the parser now, which would otherwise stall the first run that needs it
    upkeep = DatabaseThread("upkeep")
    async with open_session() as http, asyncio.TaskGroup() as group:
        router = Router()
        dispatcher = Dispatcher(http, RetryPolicy(settings.RETRY_INTERVAL, random.random))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, dispatcher.stop)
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


async def _listen(wakers: dict[str, Callable[[], None]]) -> None:
    async def listen() -> None:
        with connection.wrap_database_errors:
            async with await psycopg.AsyncConnection.connect(settings.DATABASE_URL, autocommit=True) as listener:
                for channel, wake in wakers.items():
                    await listener.execute(f"LISTEN {channel}")
                    wake()  # for whatever came while nobody listened
                async for notification in listener.notifies():
                    wakers[notification.channel]()

    while True:
        await persist(listen, "listen for work")


async def _beat(database: DatabaseThread) -> None:
    while True:
        await persist(lambda: database.run(Heartbeat.beat, "engine"), "record a heartbeat")
        await asyncio.sleep(Heartbeat.INTERVAL.total_seconds())
