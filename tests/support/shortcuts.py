import asyncio
from contextlib import contextmanager

from db.shortcut import Shortcut


async def until_open(shortcut):
    for _ in range(1_000):
        if shortcut.is_open():
            return
        await asyncio.sleep(0.01)
    raise TimeoutError


@contextmanager
def open_shortcut():
    """With a function that runs a coroutine on its event loop."""
    with asyncio.Runner() as runner:
        runner.run(until_open(shortcut := Shortcut()))
        try:
            yield shortcut, runner.run
        finally:
            runner.run(shortcut._connection.close())
