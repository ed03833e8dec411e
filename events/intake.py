"""POST /e/<key>. A plain ASGI handler, because a Django view costs several times what storing the event does."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from access.keys import Keyring, keyring
from access.models import Key
from db.errors import TRANSIENT_ERRORS
from db.thread import DatabaseThread
from events.commits import GroupCommit
from events.limits import MAX_REQUEST_BYTES, REQUEST_TOO_LARGE
from events.models import Event
from events.parsing import TooLarge, parse_events
from events.store import EventRefused

Scope = Any
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]

PREFIX = "/e/"

log = logging.getLogger(__name__)


class WrongKey(EventRefused):
    status = 401


class WrongMethod(EventRefused):
    status = 405


class Intake:
    def __init__(self) -> None:
        self._database = DatabaseThread("intake")
        self._commits = GroupCommit(self._database)
        self._keyring: Keyring | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            # The SDKs read the status from the body, and the Python one takes a refusal without "error" for success.
            await send_json(send, 200, {"ids": await self._accept(scope, receive), "status": 200})
        except EventRefused as error:
            await send_error(send, error.status, str(error))
        except TRANSIENT_ERRORS as error:
            log.warning("Events were refused because the database is unavailable: %s", error)
            await send_error(send, 503, "The database is unavailable. Send the events again.")

    async def _accept(self, scope: Scope, receive: Receive) -> list[str]:
        if scope["method"] != "POST":
            raise WrongMethod("Send events with POST.")
        if self._keyring is None or not self._keyring.is_fresh:
            self._keyring = await self._database.run(keyring)
        grant = self._keyring.grant(Key.Kind.EVENT, scope["path"].removeprefix(PREFIX))
        if grant is None:
            raise WrongKey("The event key is wrong. Set INNGEST_EVENT_KEY to the key that Stepwell was given.")
        body = await _read_body(receive)
        seed = dict(scope["headers"]).get(b"x-inngest-event-id-seed", b"").decode("latin-1")
        events = parse_events(body, grant.environment.id, Event.Origin.EVENT_API.value, seed)
        if events:
            await self._commits.store(events, len(body))
        return [event.id for event in events]


async def _read_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        body += message.get("body", b"")
        if len(body) > MAX_REQUEST_BYTES:
            raise TooLarge(REQUEST_TOO_LARGE)
        if not message.get("more_body"):
            return bytes(body)


async def send_error(send: Send, status: int, message: str) -> None:
    await send_json(send, status, {"error": message, "status": status})


async def send_json(send: Send, status: int, content: object) -> None:
    body = msgspec.json.encode(content)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
