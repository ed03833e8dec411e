"""POST /v1/realtime/publish: one payload, or a stream that is relayed as it arrives."""

import codecs
import secrets
from collections.abc import AsyncIterator
from functools import partial

from db.commits import GroupCommit
from engine.realtime import wire
from engine.realtime.hub import Hub
from engine.realtime.limits import CHUNK_BYTES, MAX_NAME_LENGTH, MAX_PAYLOAD_BYTES, MAX_STREAM_BYTES
from engine.realtime.messages import Destination, Message, as_data
from engine.realtime.queries import parameter
from events.endpoint import Endpoint, Receive, Refusal, Scope, header, read_body


class Publish(Endpoint):
    def __init__(self, hub: Hub) -> None:
        super().__init__("realtime-publish")
        self._hub = hub
        self._commits = GroupCommit(partial(self._database.run, wire.send))

    async def _answer(self, scope: Scope, receive: Receive) -> object:
        environment = await self._signed_environment(scope)
        channel, topic, run_id = (_name(scope, name) for name in ("channel", "topic", "run_id"))
        if not channel or not topic:
            raise Refusal(400, "Say where to publish, as in ?channel=orders&topic=status.")
        destination = Destination(environment.id, channel, topic, run_id)
        is_stream = header(scope, b"content-type").partition(";")[0].strip().lower() == "text/stream"
        try:
            await (self._relay if is_stream else self._publish)(destination, receive)
        except UnicodeDecodeError:
            raise Refusal(400, "The payload is not UTF-8 text.") from None
        return {"status": 200}

    async def _publish(self, destination: Destination, receive: Receive) -> None:
        body = await read_body(receive, MAX_PAYLOAD_BYTES, f"The payload is over {MAX_PAYLOAD_BYTES // 1024} KiB.")
        try:
            data = as_data(body.decode())
        except RecursionError:
            raise Refusal(400, "The payload is nested too deeply.") from None
        await self._send([destination.message("data", data)])

    async def _relay(self, destination: Destination, receive: Receive) -> None:
        stream_id = secrets.token_hex(8)
        await self._send([destination.message("datastream-start", stream_id)])
        try:
            async for chunks in _read_chunks(receive):
                await self._send([destination.message("chunk", chunk, stream_id=stream_id) for chunk in chunks])
        finally:
            # However it stopped, readers must not be left waiting for more.
            await self._send([destination.message("datastream-end", stream_id)])

    async def _send(self, messages: list[Message]) -> None:
        await self._hub.ready()
        await self._commits.commit(messages, len(messages), sum(len(message.frame) for message in messages))


def _name(scope: Scope, name: str) -> str | None:
    value = parameter(scope, name)
    if value and len(value) > MAX_NAME_LENGTH:
        raise Refusal(400, f'"{name}" is longer than {MAX_NAME_LENGTH:,} characters.')
    return value


async def _read_chunks(receive: Receive) -> AsyncIterator[list[str]]:
    """The text of each part of the body as it arrives, cut only between characters."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    room, more = MAX_STREAM_BYTES, True
    while more:
        part = await receive()
        if part["type"] == "http.disconnect":
            raise Refusal(400, "The connection closed before the stream had ended.")
        body, more = part.get("body", b""), part.get("more_body", False)
        fits = body[:room]
        texts = (decoder.decode(fits[start : start + CHUNK_BYTES]) for start in range(0, len(fits), CHUNK_BYTES))
        if chunks := [text for text in texts if text]:
            yield chunks
        room -= len(body)
        if room < 0:
            raise Refusal(413, f"The stream is over {MAX_STREAM_BYTES // 1024:,} KiB, and was ended there.")
    decoder.decode(b"", final=True)
