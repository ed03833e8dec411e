"""Asks an app for its functions over HTTP, and says in plain words why that failed."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec
from django.conf import settings
from yarl import URL

from access.keys import NO_SIGNING_KEY, may_call_apps
from engine.http import ReplyTooLarge, describe, read_body
from engine.protocol.replies import excerpt
from engine.protocol.signing import SIGNATURE, is_signed, signature_headers
from events import payloads
from ui.formats import public_url

_SYNC_KIND, _IN_BAND = "x-inngest-sync-kind", "in_band"
_TIMEOUT = aiohttp.ClientTimeout(total=20)


@dataclass(frozen=True)
class InBand:
    """The app's description came in its reply."""

    registration: bytes


@dataclass(frozen=True)
class OutOfBand:
    """The app may have called /fn/register. The Python SDK answers 200 even when that failed."""

    problem_if_not: str


@dataclass(frozen=True)
class Failed:
    problem: str


Reply = InBand | OutOfBand | Failed


async def ask(http: aiohttp.ClientSession, url: str, request_id: str, signing_key: str | None) -> Reply:
    if not may_call_apps(signing_key):
        return Failed(NO_SIGNING_KEY)
    try:
        if signing_key is None:
            # An app in cloud mode would answer the PUT by registering this machine's URL with its cloud account.
            async with http.get(url, timeout=_TIMEOUT, allow_redirects=False) as response:
                if response.status == 401:
                    problem = f"The app at {public_url(url)} wants signed requests."
                    return Failed(f"{problem} Start it with {advice(None)}.")
        return await _put(http, url, request_id, signing_key, in_band=signing_key is not None)
    except (aiohttp.InvalidURL, UnicodeError):
        return Failed(f"{public_url(url)} is not an address that can be called.")
    except (aiohttp.ClientError, TimeoutError) as error:
        return Failed(f"{describe(error, URL(url))} Is it running?")
    except ReplyTooLarge as error:
        return Failed(str(error))


async def _put(http: aiohttp.ClientSession, url: str, request_id: str, signing_key: str | None, in_band: bool) -> Reply:
    body = msgspec.json.encode({"url": url})
    headers = signature_headers(body, signing_key, int(time.time())) | ({_SYNC_KIND: _IN_BAND} if in_band else {})
    target, address = URL(url).update_query(deployId=request_id), public_url(url)
    async with http.put(target, data=body, headers=headers, timeout=_TIMEOUT, allow_redirects=False) as response:
        status, answer = response.status, await read_body(response)

    if signing_key and in_band and status == 200 and response.headers.get(_SYNC_KIND) == _IN_BAND:
        if SIGNATURE not in response.headers:
            # The TypeScript SDK in dev mode signs nothing. At /fn/register it shows that it has the key.
            return await _put(http, url, request_id, signing_key, in_band=False)
        if not is_signed(answer, response.headers[SIGNATURE], signing_key, int(time.time())):
            return Failed(
                f"The answer from {address} has a wrong or outdated signature. "
                "Check the app's clock, and that no proxy changes its answers."
            )
        return InBand(_registration(answer))
    if not is_from_sdk(response.headers) and not _message(answer):
        # The Elixir SDK answers so too, after it has registered.
        return OutOfBand(not_an_sdk(url, status))
    said = f"answered HTTP {status} ({_message(answer) or excerpt(answer)})" if status >= 300 else "answered"
    return OutOfBand(f"The app at {address} {said} but did not register here. Start it with {advice(signing_key)}.")


def _registration(answer: bytes) -> bytes:
    """An in-band reply in the words of /fn/register. One that cannot be read is left for that to refuse."""
    try:
        sent = payloads.decode(payloads.queryable(payloads.to_text(answer)), dict[str, Any])
    except payloads.InvalidJSON:
        return answer
    sdk = f"{sent.get('sdk_language')}:v{sent.get('sdk_version')}"
    return msgspec.json.encode({"appName": sent.get("app_id"), "sdk": sdk, **sent})


def not_an_sdk(url: str, status: int) -> str:
    return (
        f"{public_url(url)} answered HTTP {status}, but not as an Inngest SDK does. "
        "Give the whole serve URL, which usually ends in /api/inngest."
    )


def is_from_sdk(headers: Mapping[str, str]) -> bool:
    return any(name.lower().startswith("x-inngest-") for name in headers)


def advice(signing_key: str | None) -> str:
    """What an app must be started with."""
    if signing_key is None:
        return f"INNGEST_DEV={settings.INNGEST_DEV}"
    return f"INNGEST_BASE_URL={settings.BASE_URL} and the same INNGEST_SIGNING_KEY as Stepwell"


def _message(answer: bytes) -> str | None:
    with suppress(payloads.InvalidJSON):
        if message := payloads.decode(payloads.to_text(answer), dict[str, Any]).get("message"):
            return excerpt(payloads.storable(str(message)).encode())
    return None
