"""The HTTP client that reaches apps, and its failures in plain words."""

import asyncio
import os
from collections import defaultdict
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from engine.limits import MAX_CALL, MAX_REPLY_BYTES
from ui.formats import public_url

_HANDSHAKES_AT_ONCE = 32


class ReplyTooLarge(Exception):
    pass


class _PacedConnector(aiohttp.TCPConnector):
    """A busy app's kernel resets a crowd of handshakes that overflow its backlog, and each would cost an attempt."""

    def __init__(self) -> None:
        # Under the 5 s after which Node and uvicorn close an idle connection, which would also cost one.
        super().__init__(limit=0, keepalive_timeout=1.5)
        self._turns: dict[object, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_HANDSHAKES_AT_ONCE))

    async def connect(self, req: aiohttp.ClientRequest, *arguments: Any, **options: Any) -> Connection:
        async with self._turns[req.url.raw_host, req.url.port]:
            return await super().connect(req, *arguments, **options)


def open_session() -> aiohttp.ClientSession:
    return session_on(_PacedConnector(), {"content-type": "application/json"})


def session_on(connector: aiohttp.TCPConnector, headers: dict[str, str]) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(total=MAX_CALL.total_seconds(), sock_connect=30),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={**headers, "user-agent": "stepwell"},
    )


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    chunks, size = [], 0
    while chunk := await response.content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            raise ReplyTooLarge(f"The app's answer is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB.")
    return b"".join(chunks)


def describe(error: Exception, url: URL) -> str:
    address = public_url(url)
    if isinstance(error, TimeoutError):
        return f"The app at {address} did not answer in time."
    if isinstance(error, aiohttp.ClientConnectorError):
        is_plain = type(error) is aiohttp.ClientConnectorError and error.errno
        cause = os.strerror(error.errno or 0) if is_plain else error.strerror or str(error.os_error)
        return f"Cannot connect to the app at {address}: {cause}."
    return f"The connection to the app at {address} broke before it had answered ({type(error).__name__})."
