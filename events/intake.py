"""POST /e/<key>: the event API."""

from access.models import Key
from db.commits import GroupCommit
from events.actions import store_requests
from events.endpoint import Endpoint, Receive, Refusal, Scope, header, read_body
from events.limits import MAX_REQUEST_BYTES, REQUEST_TOO_LARGE
from events.models import Event
from events.parsing import parse_events

PREFIX = "/e/"


class Intake(Endpoint):
    def __init__(self) -> None:
        super().__init__("intake")
        self._commits = GroupCommit(self._database, store_requests)

    async def _answer(self, scope: Scope, receive: Receive) -> object:
        grant = (await self._keyring()).grant(Key.Kind.EVENT, scope["path"].removeprefix(PREFIX))
        if grant is None:
            raise Refusal(401, "The event key is wrong. Set INNGEST_EVENT_KEY to the key that Stepwell was given.")
        body = await read_body(receive, MAX_REQUEST_BYTES, REQUEST_TOO_LARGE)
        seed = header(scope, b"x-inngest-event-id-seed")
        events = parse_events(body, grant.environment.id, Event.Origin.EVENT_API.value, seed)
        if events:
            await self._commits.commit(events, len(events), len(body))
        # The SDKs read the status from the body.
        return {"ids": [event.id for event in events], "status": 200}
