"""The app under load: the official Python SDK in a process of its own, which keeps a journal of every step it executes.

Run as `python -m tests.chaos.app LISTENER_FD JOURNAL STEPWELL_URL`.
"""

import asyncio
import itertools
import json
import logging
import os
import socket
import sys
import time
from datetime import timedelta
from functools import partial

import fastapi
import inngest
import inngest.fast_api
import uvicorn

from tests.chaos.orders import EVENT_KEY, SLOTS_PER_ACCOUNT
from tests.support.server import SIGNING_KEY

RETRIES = 20  # the most there may be: an app that is down, or drops a connection, costs a call one


class Journal:
    """Each line is written straight to the file, so `kill -9` loses none."""

    def __init__(self, path):
        self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._tokens = (f"{os.getpid()}.{count}" for count in itertools.count())

    def write(self, *fields):
        os.write(self._file, json.dumps(fields).encode() + b"\n")

    def step(self, ctx, name, work=None):
        """Its result is a token that no other execution has, so a saved result tells which execution it came from."""

        async def execute():
            token = next(self._tokens)
            self.write("began", token, ctx.run_id, name, ctx.event.data["n"], time.time())
            if work:
                await work()
                self.write("ended", token, time.time())
            return token

        return ctx.step.run(name, execute)


def declare_functions(client, journal):
    """One for each of `orders.KINDS`, and the child. Each returns the results that Stepwell gave it, by step."""
    functions, step = [], journal.step

    def function(**config):
        def declare(handler):
            name = handler.__name__
            create = client.create_function(
                fn_id=name, trigger=inngest.TriggerEvent(event=name), retries=RETRIES, **config
            )
            functions.append(create(handler))
            return functions[-1]

        return declare

    @function()
    async def quick(ctx):
        return {"a": await step(ctx, "a")}

    @function()
    async def chain(ctx):
        return {name: await step(ctx, name) for name in "abc"}

    @function()
    async def slow(ctx):
        return {"a": await step(ctx, "a", partial(asyncio.sleep, 2))}

    @function()
    async def flaky(ctx):
        async def fail_at_first():
            if ctx.attempt == 0:
                raise RuntimeError("The bank is busy.")

        return {"a": await step(ctx, "a", fail_at_first)}

    @function()
    async def declined(ctx):
        await step(ctx, "a")
        raise inngest.NonRetriableError("The card was declined.")

    @function(concurrency=[inngest.Concurrency(limit=SLOTS_PER_ACCOUNT, key="event.data.account")])
    async def limited(ctx):
        return {name: await step(ctx, name, partial(asyncio.sleep, 0.05)) for name in "ab"}

    @function()
    async def nap(ctx):
        first = await step(ctx, "a")
        await ctx.step.sleep("nap", timedelta(seconds=1))
        return {"a": first, "b": await step(ctx, "b")}

    @function()
    async def approval(ctx):
        number = ctx.event.data["n"]

        async def approve():
            event = inngest.Event(name="approved", id=f"approved-{number}", data={"n": number})
            while True:
                try:
                    return journal.write("sent", (await client.send(event))[0], number)
                except Exception:
                    await asyncio.sleep(0.5)

        # Side by side, so the event may come before the wait is armed, or after.
        condition, timeout = "async.data.n == event.data.n", timedelta(hours=1)
        first, approved = await ctx.group.parallel(
            (
                lambda: step(ctx, "a", approve),
                lambda: ctx.step.wait_for_event("wait", event="approved", if_exp=condition, timeout=timeout),
            )
        )
        return {"a": first, "n": approved.data["n"]}

    @function()
    async def child(ctx):
        return {"a": await step(ctx, "a"), "n": ctx.event.data["n"]}

    @function()
    async def parent(ctx):
        result = await ctx.step.invoke("child", function=child, data={"n": ctx.event.data["n"]})
        return {"a": await step(ctx, "a"), "n": result["n"]}

    @function()
    async def fan(ctx):
        results = await ctx.group.parallel(tuple(partial(step, ctx, name) for name in "abc"))
        return dict(zip("abc", results, strict=True))

    return functions


def main(listener_fd, journal_path, stepwell_url):
    logger = logging.getLogger("sdk")
    logger.disabled = True
    client = inngest.Inngest(
        app_id="chaos",
        api_base_url=stepwell_url,
        event_api_base_url=stepwell_url,
        event_key=EVENT_KEY,
        signing_key=SIGNING_KEY,
        is_production=True,
        logger=logger,
    )
    application = fastapi.FastAPI()
    inngest.fast_api.serve(application, client, declare_functions(client, Journal(journal_path)))
    server = uvicorn.Server(uvicorn.Config(application, log_level="critical", timeout_graceful_shutdown=1))

    @application.post("/hang")
    async def hang(seconds: float):
        time.sleep(seconds)  # noqa: ASYNC251 - it is meant to block every call

    @application.post("/drop")
    async def drop():
        for connection in list(server.server_state.connections):
            connection.transport.abort()

    server.run([socket.socket(fileno=int(listener_fd))])


if __name__ == "__main__":
    main(*sys.argv[1:])
