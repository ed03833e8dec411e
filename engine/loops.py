"""What the engine's loops share: sleeping until there is work, and outlasting a database that is away."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from db.errors import TRANSIENT_ERRORS, cause_of
from db.queries import run_sql

_PAUSE_SECONDS = 0.5
# Queue tables swing between empty and huge faster than their statistics follow, so always walk the indexes.
# A bitmap scan loses their order: planned while a queue was empty, each claim would lock and sort its whole backlog.
QUEUE_PLANNING = (
    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off"
)

log = logging.getLogger(__name__)


class Alarm:
    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait_until(self, deadline: float) -> None:
        """Returns at once if it has rung since the last wait. `deadline` is on the monotonic clock."""
        if not self._rung.is_set():
            timer = asyncio.get_running_loop().call_later(max(0, deadline - time.monotonic()), self.ring)
            await self._rung.wait()
            timer.cancel()
        self._rung.clear()


async def persist(work: Callable[[], Awaitable[object]], task: str) -> None:
    """Do one turn of a loop. If it fails, say so and pause; the loop then tries again."""
    try:
        await work()
    except TRANSIENT_ERRORS as error:
        log.warning("Cannot %s just now: %s", task, cause_of(error))
        await asyncio.sleep(_PAUSE_SECONDS)
    except Exception:
        log.exception("Failed to %s", task)
        await asyncio.sleep(_PAUSE_SECONDS)


def plan_for_queues() -> None:
    run_sql(QUEUE_PLANNING)
