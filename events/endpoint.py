"""Routes that are plain ASGI handlers in front of Django, because a view costs several times what their work does."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import msgspec

from access.keys import Keyring, keyring
from access.models import Environment, Key
from access.rules import WRONG_SIGNING_KEY
from db.errors import TRANSIENT_ERRORS, cause_of
from db.thread import DatabaseThread
from events.store import EventRefused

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

    def __init__(self, name: str, on_connect: Callable[[], None] = lambda: None) -> None:
        self._database = DatabaseThread(name, on_connect)
        self._known_keys: Keyring | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["method"] != "POST":
                raise Refusal(405, "Send this with POST.")
            await self._reply(scope, send, await self._answer(scope, receive))
        except (Refusal, EventRefused) as error:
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
            self._known_keys = await self._database.run(keyring)
        return self._known_keys

    async def _signed_environment(self, scope: Scope) -> Environment:
        """The environment whose signing key the request bears."""
        grant = (await self._keyring()).grant(Key.Kind.SIGNING, header(scope, b"authorization").partition(" ")[2])
        if grant is None:
            raise Refusal(401, WRONG_SIGNING_KEY)
        return grant.environment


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


async def send_body(
    send: Send, status: int, media_type: str, body: bytes, more_headers: Iterable[tuple[bytes, bytes]] = ()
) -> None:
    headers = [(b"content-type", media_type.encode()), (b"content-length", b"%d" % len(body)), *more_headers]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
