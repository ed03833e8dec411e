"""GET /v1/realtime/connect: a WebSocket that is already subscribed to its token's topics."""

import asyncio
from contextlib import suppress
from typing import Any

from engine.realtime.hub import Backlog, Hub
from engine.realtime.queries import parameter
from engine.realtime.tokens import addresses_in
from events.endpoint import Receive, Refusal, Scope, Send, send_error

PATH = "/v1/realtime/connect"

_TRY_AGAIN_LATER = 1013


class Connect:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["path"] != PATH:
                raise Refusal(404, f"The only WebSocket is {PATH}.")
            if scope["type"] != "websocket":
                raise Refusal(426, "Open this as a WebSocket. A proxy in between must pass the Upgrade header on.")
            with self._hub.subscribe(addresses_in(parameter(scope, "token"))) as backlog:
                # A client may cause a publish the moment that its socket opens.
                await self._hub.ready()
                await send({"type": "websocket.accept"})
                async with asyncio.TaskGroup() as group:
                    writer = group.create_task(_write(backlog, send))
                    while (await receive())["type"] != "websocket.disconnect":
                        pass
                    writer.cancel()
        except Refusal as refusal:
            await refuse(scope, send, refusal.status, str(refusal))


async def refuse(scope: Scope, send: Send, status: int, message: str) -> None:
    """Answers a request, or a WebSocket's handshake, with an error."""

    async def deny(response: Any) -> None:
        await send(response | {"type": f"websocket.{response['type']}"})

    await send_error(deny if scope["type"] == "websocket" else send, status, message)


async def _write(backlog: Backlog, send: Send) -> None:
    # uvicorn raises the first if the client has gone, and the second if it has given up on the client's pongs.
    with suppress(OSError, RuntimeError):
        while (frame := await backlog.take()) is not None:
            await send({"type": "websocket.send", "text": frame})
        reason = "This subscriber fell too far behind, and has missed messages."
        await send({"type": "websocket.close", "code": _TRY_AGAIN_LATER, "reason": reason})
