"""Django gives each request a thread, and keeps each body whole. This bounds both."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any

from access.local import Application
from console.web.memory import GrowthWatch
from db.errors import Overloaded
from events.endpoint import Receive, Refusal, Scope, Send, header, patiently, retry_headers, send_error
from events.limits import MAX_REQUEST_BYTES, REQUEST_TOO_LARGE
from events.overload import Place, Room
from sources.files.pages import MOST_UPLOAD_BYTES

THREADS = 32
_SECONDS_OF_SILENCE = 30
# Each is above the limit that a view states, so that a request just over it gets that view's answer.
_MOST_BYTES, _MOST_UPLOAD_BYTES = 2 * MAX_REQUEST_BYTES, MOST_UPLOAD_BYTES + MAX_REQUEST_BYTES
_UPLOAD_TOO_LARGE = f"The upload is larger than the limit of {MOST_UPLOAD_BYTES // 2**20} MiB."


class Bounded:
    def __init__(self, django: Application) -> None:
        self._django, self._memory = django, GrowthWatch()
        self._threads = asyncio.Semaphore(THREADS)
        self._requests = Room(500, _MOST_BYTES), _MOST_BYTES, REQUEST_TOO_LARGE
        self._uploads = Room(4, _MOST_UPLOAD_BYTES), _MOST_UPLOAD_BYTES, _UPLOAD_TOO_LARGE  # spooled to disk

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_upload = header(scope, b"content-type").lower().startswith("multipart/")
        room, most_bytes, too_large = self._uploads if is_upload else self._requests
        place = Place(room, scope, receive)
        try:
            with place:
                await self._answer(scope, place, send)
        except Overloaded as error:
            await send_error(send, *((413, too_large) if place.received > most_bytes else (error.status, str(error))))
        except Refusal as error:
            await send_error(send, error.status, str(error))
        self._memory.collect_if_grown()

    async def _answer(self, scope: Scope, place: Place, send: Send) -> None:
        has_body = False

        async def receive() -> Any:
            """Django starts the thread once it has the whole body, so a slow sender holds none."""
            nonlocal has_body
            if has_body:
                return await place.receive()  # it is listening for a disconnection
            try:
                async with asyncio.timeout(_SECONDS_OF_SILENCE):
                    message = await place.receive()
            except TimeoutError:
                raise Refusal(408, "The rest of the request did not arrive.") from None
            if has_body := message["type"] == "http.request" and not message.get("more_body"):
                await patiently(thread.enter_async_context(self._threads))
            return message

        async def send_with_advice(message: Any) -> None:
            if advice := retry_headers(message.get("status", 0)):
                own = message["headers"]
                if not any(name.lower() == b"retry-after" for name, _ in own):
                    message = message | {"headers": [*own, *advice]}
            await send(message)

        async with AsyncExitStack() as thread:
            await self._django(scope, receive, send_with_advice)
