"""POST /v1/realtime/token: a signed list of addresses, which opens a WebSocket and nothing else."""

from typing import Annotated

import msgspec
from django.core import signing

from engine.realtime.limits import MAX_NAME_LENGTH, MAX_PAYLOAD_BYTES, MAX_TOPICS, TOKEN_SECONDS
from engine.realtime.messages import address_of
from events.endpoint import Endpoint, Receive, Refusal, Scope, read_body

_SALT = "stepwell.realtime"
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]


class _Topic(msgspec.Struct):
    channel: _Name
    name: _Name


_topics = msgspec.json.Decoder(Annotated[list[_Topic], msgspec.Meta(min_length=1, max_length=MAX_TOPICS)])


class IssueToken(Endpoint):
    status = 201

    def __init__(self) -> None:
        super().__init__("realtime-token")

    async def _answer(self, scope: Scope, receive: Receive) -> object:
        environment = await self._signed_environment(scope)
        body = await read_body(receive, MAX_PAYLOAD_BYTES, f"The list is over {MAX_PAYLOAD_BYTES // 1024} KiB.")
        try:
            topics = _topics.decode(body)
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f'Send a list such as [{{"channel": "orders", "name": "status"}}]. {error}') from None
        addresses = [address_of(environment.id, topic.channel, topic.name) for topic in topics]
        # The SDKs call it a JWT, and never look inside.
        return {"jwt": signing.dumps(addresses, salt=_SALT)}


def addresses_in(token: str | None) -> set[str]:
    try:
        return set(signing.loads(token or "", salt=_SALT, max_age=TOKEN_SECONDS))
    except signing.SignatureExpired:
        raise Refusal(401, f"The token is over {TOKEN_SECONDS} seconds old. Get a new one.") from None
    except signing.BadSignature:
        raise Refusal(401, "The token is missing or wrong. Get one from POST /v1/realtime/token.") from None
