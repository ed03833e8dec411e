"""Routes that are plain ASGI handlers in front of Django, because a view costs several times what their work does."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec

from access.keys import Keyring, keyring
from access.models import Environment, Key
from access.rules import WRONG_SIGNING_KEY
from db.errors import PATIENCE_SECONDS, TRANSIENT_ERRORS, Overloaded, cause_of
from db.thread import DatabaseThread
from events.overload import Place, Room
from events.store import EventRefused

T = TypeVar("T")
Scope = Any
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]

log = logging.getLogger(__name__)


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Endpoint:
    """Takes a POST and answers with JSON."""

    status = 200
    # In flight at once. The bytes must be more than the route allows one request.
    most_requests, most_bytes = 2_000, 32 * 2**20

    def __init__(self, name: str, on_connect: Callable[[], None] = lambda: None) -> None:
        self._database = DatabaseThread(name, on_connect)
        self._known_keys: Keyring | None = None
        self._loading_keys: asyncio.Task[Keyring] | None = None
        self._room = Room(self.most_requests, self.most_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["method"] != "POST":
                raise Refusal(405, "Send this with POST.")
            with Place(self._room, scope, receive) as place:
                answer = await self._answer(scope, place.receive)
            await self._reply(scope, send, answer)
        except (Refusal, EventRefused, Overloaded) as error:
            await self._refuse(scope, send, error.status, str(error))
        except TRANSIENT_ERRORS as error:
            log.warning("A request was refused because the database is unavailable: %s", cause_of(error))
            await self._refuse(scope, send, 503, "The database is unavailable. Send the request again.")

    async def _answer(self, scope: Scope, receive: Receive) -> object:
        raise NotImplementedError

    async def _reply(self, scope: Scope, send: Send, content: Any) -> None:
        await send_json(send, self.status, content)

    async def _refuse(self, scope: Scope, send: Send, status: int, message: str) -> None:
        await send_error(send, status, message)

    async def _keyring(self) -> Keyring:
        if self._known_keys is None or not self._known_keys.is_fresh:
            if self._loading_keys is None or self._loading_keys.done():  # once for all who are waiting
                self._loading_keys = asyncio.create_task(self._database.run(keyring))
            self._known_keys = await patiently(asyncio.shield(self._loading_keys))
        return self._known_keys

    async def _signed_environment(self, scope: Scope) -> Environment:
        """The environment whose signing key the request bears."""
        grant = (await self._keyring()).grant(Key.Kind.SIGNING, header(scope, b"authorization").partition(" ")[2])
        if grant is None:
            raise Refusal(401, WRONG_SIGNING_KEY)
        return grant.environment


async def patiently(turn: Awaitable[T]) -> T:
    """Waits for a request's turn, but not for ever."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await turn
    except TimeoutError:
        raise Overloaded from None


def retry_headers(status: int) -> list[tuple[bytes, bytes]]:
    return [(b"retry-after", b"1")] if status in (429, 503) else []


def header(scope: Scope, name: bytes) -> str:
    return str(dict(scope["headers"]).get(name, b""), "latin-1")


async def read_body(receive: Receive, limit: int, too_large: str) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "The connection closed before the whole request had arrived.")
        body += message.get("body", b"")
        if len(body) > limit:
            raise Refusal(413, too_large)
        if not message.get("more_body"):
            return bytes(body)


async def send_error(send: Send, status: int, message: str) -> None:
    await send_json(send, status, {"error": message, "status": status})


async def send_json(send: Send, status: int, content: object) -> None:
    await send_body(send, status, "application/json", msgspec.json.encode(content))


async def send_body(send: Send, status: int, media_type: str, body: bytes) -> None:
    headers = [(b"content-type", media_type.encode()), (b"content-length", b"%d" % len(body)), *retry_headers(status)]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
