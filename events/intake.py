"""Where events come in: POST /e/<key>, the event API, and POST /hooks/<secret>, a webhook."""

from functools import partial

from django.conf import settings

from access.models import Key
from db.commits import MANY_ROWS, GroupCommit
from db.errors import TRANSIENT_ERRORS, Overloaded
from db.shortcut import Shortcut
from db.thread import DatabaseThread
from events.actions import store_requests
from events.endpoint import Endpoint, Receive, Refusal, Scope, header, read_body
from events.limits import MAX_REQUEST_BYTES, REQUEST_TOO_LARGE
from events.models import Event, Webhook
from events.parsing import parse_events
from events.store import NewEvent, storing
from events.webhooks.deliveries import parse_delivery
from events.webhooks.secret_urls import WEBHOOK_PREFIX, directory

EVENT_PREFIX = "/e/"
PREFIX = (EVENT_PREFIX, WEBHOOK_PREFIX)


class Intake(Endpoint):
    most_bytes = 2 * MAX_REQUEST_BYTES

    def __init__(self) -> None:
        super().__init__("intake")
        # In a flood, the second connection works while the first waits for the disk.
        databases = self._database, DatabaseThread("intake-2")
        self._commits = GroupCommit(*(partial(self._store, database) for database in databases))
        self._shortcut = Shortcut()

    async def needs_a_key(self) -> bool:
        """Whether a page must know a key to send an event. False if that cannot be found out."""
        try:
            return not settings.DEV_MODE or (await self._keyring()).grant(Key.Kind.EVENT, "") is None
        except (*TRANSIENT_ERRORS, Overloaded):
            return False

    async def _answer(self, scope: Scope, receive: Receive) -> object:
        path = scope["path"]
        if path.startswith(WEBHOOK_PREFIX):
            webhook = await self._webhook(path.removeprefix(WEBHOOK_PREFIX).removesuffix("/"))
            body = await self._read(receive)
            events = [parse_delivery(body, webhook)]
        else:
            environment_id = await self._environment_id(path.removeprefix(EVENT_PREFIX))
            body = await self._read(receive)
            seed = header(scope, b"x-inngest-event-id-seed")
            events = parse_events(body, environment_id, Event.Origin.EVENT_API.value, seed)
        if events:
            await self._commits.commit(events, len(events), len(body))
        # The SDKs read the status from the body.
        return {"ids": [event.id for event in events], "status": 200}

    async def _store(self, database: DatabaseThread, requests: list[list[NewEvent]]) -> list[Exception | None]:
        batch = [event for events in requests for event in events]
        # A flood keeps the loop too busy to feed a connection.
        if len(batch) < MANY_ROWS and await self._shortcut.attempt(storing(batch)):
            return [None] * len(requests)
        return await database.run(store_requests, requests)

    async def _read(self, receive: Receive) -> bytes:
        body = await read_body(receive, MAX_REQUEST_BYTES, REQUEST_TOO_LARGE)
        self._commits.refuse_if_full()  # before parsing, which is most of a request's cost
        return body

    async def _environment_id(self, event_key: str) -> int:
        grant = (await self._keyring()).grant(Key.Kind.EVENT, event_key)
        if grant is None:
            raise Refusal(401, "The event key is wrong. Set INNGEST_EVENT_KEY to the key that Stepwell was given.")
        return grant.environment.id

    async def _webhook(self, secret: str) -> Webhook:
        webhook = await directory.find(secret, self._database)
        if webhook is None:
            raise Refusal(404, "No webhook has this URL. It may have been replaced or deleted.")
        return webhook
