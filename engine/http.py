"""The HTTP client that reaches apps, and its failures in plain words."""

import os

import aiohttp
from yarl import URL

from engine.limits import MAX_CALL, MAX_REPLY_BYTES
from ui.formats import public_url


class ReplyTooLarge(Exception):
    pass


def open_session() -> aiohttp.ClientSession:
    # Under the 5 s after which Node and uvicorn close an idle connection, which would cost a call its attempt.
    return session_on(aiohttp.TCPConnector(limit=0, keepalive_timeout=1.5), {"content-type": "application/json"})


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
