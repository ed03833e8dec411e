"""Asks an app to register, again and again, so that one started later or changed since is picked up."""

import asyncio
import time
from contextlib import suppress

import aiohttp
import msgspec
from django.conf import settings
from yarl import URL

from access.keys import keyring
from access.models import Environment
from db.fields import new_id
from db.thread import DatabaseThread
from engine.http import ReplyTooLarge, describe, read_body
from engine.loops import persist
from engine.protocol.replies import excerpt
from engine.protocol.signing import signature_headers
from engine.syncing.history import record_sync
from ui.formats import public_url

_SECONDS_WHEN_SYNCED, _SECONDS_WHEN_FAILING = 5, 1
_TIMEOUT = aiohttp.ClientTimeout(total=20)


class AppPoller:
    def __init__(self, url: str, http: aiohttp.ClientSession, database: DatabaseThread) -> None:
        self._url, self._http, self._database = url, http, database

    async def run(self) -> None:
        while True:
            await persist(self._sync, "sync an app")

    async def _sync(self) -> None:
        environment, signing_key = await self._database.run(_load_environment)
        request_id = new_id()
        try:
            problem = await self._ask(request_id, signing_key)
        except (aiohttp.ClientError, TimeoutError) as error:
            problem = f"{describe(error, URL(self._url))} Is it running?"
        except ReplyTooLarge as error:
            problem = str(error)
        synced = await self._database.run(self._record, environment, request_id, problem)
        await asyncio.sleep(_SECONDS_WHEN_SYNCED if synced else _SECONDS_WHEN_FAILING)

    async def _ask(self, request_id: str, signing_key: str | None) -> str:
        """What went wrong, supposing that no registration has arrived."""
        address = public_url(self._url)
        if signing_key is None:
            # An app in cloud mode would answer the PUT by registering this machine's URL with its cloud account.
            async with self._http.get(self._url, timeout=_TIMEOUT, allow_redirects=False) as response:
                if response.status == 401:
                    return f"The app at {address} wants signed requests. Start it with {_dev_setting()}."
        body = msgspec.json.encode({"url": self._url})
        headers = signature_headers(body, signing_key, int(time.time()))
        url = URL(self._url).update_query(deployId=request_id)
        async with self._http.put(url, data=body, headers=headers, timeout=_TIMEOUT, allow_redirects=False) as response:
            status, answer = response.status, await read_body(response)
        if not any(name.lower().startswith("x-inngest-") for name in response.headers) and not _message(answer):
            return (
                f"{address} answered HTTP {status}, but not as an Inngest SDK does. "
                "Give the whole serve URL, which usually ends in /api/inngest."
            )
        said = f"answered HTTP {status} ({_message(answer) or excerpt(answer)})" if status >= 300 else "answered"
        if signing_key is None:
            advice = f"Start it with {_dev_setting()}."
        else:
            advice = f"Start it with INNGEST_BASE_URL={settings.BASE_URL} and the same INNGEST_SIGNING_KEY as Stepwell."
        return f"The app at {address} {said} but did not register here. {advice}"

    def _record(self, environment: Environment, request_id: str, problem: str) -> bool:
        # The Python SDK answers 200 even when it failed to register, so go by what arrived.
        arrived = environment.syncs.filter(request_id=request_id).first()
        if arrived is None:
            record_sync(environment, self._url, problem)
        elif arrived.url != self._url:
            record_sync(environment, self._url, arrived.error, arrived.app)
        return arrived is not None and not arrived.error


def _load_environment() -> tuple[Environment, str | None]:
    environment = Environment.objects.get(name=settings.DEFAULT_ENVIRONMENT)
    return environment, keyring().signing_key(environment.id)


def _dev_setting() -> str:
    return f"INNGEST_DEV={settings.INNGEST_DEV}"


def _message(answer: bytes) -> str | None:
    with suppress(msgspec.DecodeError, AttributeError, UnicodeDecodeError):
        if message := msgspec.json.decode(answer).get("message"):
            return excerpt(str(message).encode())
    return None
