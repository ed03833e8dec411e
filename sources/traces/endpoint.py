"""OTLP over HTTP: POST /v1/traces, and /v1/traces/userland for spans from inside the engine's steps."""

import asyncio
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import msgspec

from access.models import Key
from db.thread import DatabaseThread
from events.endpoint import Endpoint, Receive, Refusal, Scope, Send, header, patiently, read_body, send_body
from sources.problems import Refusals, Unreadable
from sources.traces import otlp, store
from sources.traces.spans import Span

PATH, STEP_PATH = "/v1/traces", "/v1/traces/userland"
MAX_BYTES = 64 * 2**20

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_TOO_LARGE = f"The request is larger than the limit of {MAX_BYTES // 2**20} MiB, once decompressed."
_WRONG_KEY = 'The ingest key is wrong. Set OTEL_EXPORTER_OTLP_HEADERS to "Authorization=Bearer%20" and an event key.'
_BEARER = re.compile(r"\Abearer\s+", re.IGNORECASE)
_RPC_CODES = {401: 16, 405: 12, 413: 8, 503: 14}  # google.rpc.Code; any other is INVALID_ARGUMENT
_WRITERS = 2  # so that one reads a request while PostgreSQL works for the other, and a large one holds up no others


class TraceEndpoint(Endpoint):
    most_bytes = MAX_BYTES + 16 * 2**20

    def __init__(self) -> None:
        super().__init__("trace keys")
        self._writers: asyncio.LifoQueue[DatabaseThread] = asyncio.LifoQueue()
        for _ in range(_WRITERS):
            self._writers.put_nowait(DatabaseThread("traces"))

    async def _answer(self, scope: Scope, receive: Receive) -> object:
        is_from_steps = scope["path"] == STEP_PATH
        environment_id = (await self._signed_environment(scope)).id if is_from_steps else await self._owner(scope)
        media_type, encoding = _media_type(scope), header(scope, b"content-encoding").strip().lower()
        if media_type not in (_JSON, _PROTOBUF):
            raise Refusal(415, f"Send the Content-Type {_PROTOBUF} or {_JSON}.")
        if encoding not in ("", "identity", "gzip"):
            raise Refusal(415, "Send the body as it is, or with the Content-Encoding gzip.")
        export = _Export(await read_body(receive, MAX_BYTES, _TOO_LARGE), media_type, encoding == "gzip")
        writer = await patiently(self._writers.get())
        try:
            return await writer.run(export.store, environment_id, is_from_steps)
        finally:
            self._writers.put_nowait(writer)

    async def _owner(self, scope: Scope) -> int:
        grant = (await self._keyring()).grant(Key.Kind.EVENT, _BEARER.sub("", header(scope, b"authorization")))
        if grant is None:
            raise Refusal(401, _WRONG_KEY)
        return grant.environment.id

    async def _reply(self, scope: Scope, send: Send, content: Any) -> None:
        await _send(scope, send, 200, content)

    async def _refuse(self, scope: Scope, send: Send, status: int, message: str) -> None:
        await _send(scope, send, status, {"code": _RPC_CODES.get(status, 3), "message": message})


class _Export:
    """One request. It is read in a writer's thread, where the time that takes holds up no other route."""

    def __init__(self, body: bytes, media_type: str, is_gzipped: bool) -> None:
        self._body, self._media_type, self._is_gzipped = body, media_type, is_gzipped
        self._reject = Refusals()

    def store(self, environment_id: int, is_from_steps: bool) -> dict[str, Any]:
        spans = self._spans(_gunzip(self._body) if self._is_gzipped else self._body)
        try:
            if is_from_steps:
                store.store_step_spans(environment_id, spans, self._reject)
            else:
                store.store_spans(environment_id, spans, self._reject)
        except Unreadable as problem:
            raise Refusal(400, str(problem)) from None
        if not self._reject.count:
            return {}
        return {"partialSuccess": {"rejectedSpans": str(self._reject.count), "errorMessage": self._reject.first_cause}}

    def _spans(self, body: bytes) -> Iterator[Span]:
        reader = _protobuf() if self._media_type == _PROTOBUF else otlp
        for piece, origin in reader.split_request(body):
            try:
                yield reader.read_piece(piece, origin)
            except Unreadable as problem:
                self._reject(str(problem))


def _gunzip(body: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(body)) as stream:
            plain = stream.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Refusal(400, f"The body is not gzip, as its Content-Encoding says: {error}.") from None
    if len(plain) > MAX_BYTES:
        raise Refusal(413, _TOO_LARGE)
    return plain


async def _send(scope: Scope, send: Send, status: int, fields: dict[str, Any]) -> None:
    if _media_type(scope) == _PROTOBUF:
        await send_body(send, status, _PROTOBUF, _protobuf().write_answer(fields, status != 200))
    else:
        await send_body(send, status, _JSON, msgspec.json.encode(fields))


def _media_type(scope: Scope) -> str:
    return header(scope, b"content-type").partition(";")[0].strip().lower()


def _protobuf() -> ModuleType:
    from sources.traces import protobuf

    return protobuf
