"""Asks an app how it is, at its registered serve URL. Neither request registers anything or runs a function."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import aiohttp
import msgspec
from django.conf import settings
from django.db import connection
from yarl import URL

from access.keys import keyring, may_call_apps
from engine.http import ReplyTooLarge, describe, open_session, read_body
from engine.models import Probe
from engine.protocol.signing import signature_headers
from engine.syncing.asking import advice, is_from_sdk
from runs.models import App
from ui.formats import counted, public_url

Cause = Probe.Cause
SECONDS_TO_ANSWER = 4.0


class Finding(NamedTuple):
    """`problem` and `advice` are clauses, so that a diagnosis can put the damage between them."""

    cause: str
    problem: str
    advice: str

    @property
    def sentence(self) -> str:
        return f"{self.problem}; {self.advice}."


class _Expected(NamedTuple):
    name: str
    url: str
    signing_key: str | None
    function_count: int | None

    @classmethod
    def of(cls, app: App) -> Self:
        names = list(app.functions.filter(archived_at=None).values_list("name", flat=True))
        handlers = sum(name.endswith(" (failure)") for name in names)
        # An onFailure handler is registered as a function, which only the TypeScript SDK counts as one.
        count = {"js": len(names), "py": len(names) - handlers}.get(app.sdk.partition(":")[0])
        return cls(app.name, app.url, keyring().signing_key(app.environment_id), count)


class _Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class _Introspection(msgspec.Struct):
    mode: str | None = None
    function_count: int | None = None
    app_id: str | None = None  # given only to a signed request


def probe_apps(apps: Sequence[App]) -> list[Finding | None]:
    """For each app, what is wrong. All are asked at once, with the database connection given back meanwhile."""
    expected = [_Expected.of(app) for app in apps]
    connection.close()

    async def probe_all() -> list[Finding | None]:
        async with open_session() as http:
            return await asyncio.gather(*(_probe(http, one) for one in expected))

    return asyncio.run(probe_all())


async def _probe(http: aiohttp.ClientSession, app: _Expected) -> Finding | None:
    if not may_call_apps(app.signing_key):
        return Finding(Cause.KEY_MISMATCH, "This environment has no signing key", "an admin makes one in Settings")
    finding = await _try_once(http, app)
    # One that had scaled to zero, or was restarting, gets a second chance.
    return await _try_once(http, app) if finding and finding.cause == Cause.UNREACHABLE else finding


async def _try_once(http: aiohttp.ClientSession, app: _Expected) -> Finding | None:
    try:
        async with asyncio.timeout(SECONDS_TO_ANSWER):
            answer = await _ask(http, app, "GET", URL(app.url), b"")
            if answer.status != 200 or not is_from_sdk(answer.headers):
                # Some routes pass on no GET. This goes the way that calls do.
                answer = await _ask(http, app, "POST", URL(app.url).update_query(probe="trust"), b'{"probe":"trust"}')
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        if isinstance(error, ValueError) and not isinstance(error, aiohttp.ClientConnectorError):
            problem = f"{public_url(app.url)} is not an address that can be called"
            return Finding(Cause.UNREACHABLE, problem, "sync it by its whole serve URL")
        return Finding(Cause.UNREACHABLE, describe(error, URL(app.url)).removesuffix("."), "check that it is running")
    except ReplyTooLarge:
        answer = _Answer(200, {}, b"")
    return _judge_sdk(app, answer) if is_from_sdk(answer.headers) else _judge_stranger(app, answer.status)


async def _ask(http: aiohttp.ClientSession, app: _Expected, method: str, url: URL, body: bytes) -> _Answer:
    # A little in the past, as calls are. The body is already in its canonical form.
    headers = signature_headers(body, app.signing_key, int(time.time()) - 5, as_sent=True)
    async with http.request(method, url, data=body or None, headers=headers, allow_redirects=False) as response:
        return _Answer(response.status, response.headers, await read_body(response))


def _judge_stranger(app: _Expected, status: int) -> Finding:
    said = f"{public_url(app.url)} answers HTTP {status}, not as an Inngest SDK does"
    blocked = f"The app cannot be reached: {said}"
    if status >= 500:
        return Finding(Cause.UNREACHABLE, blocked, "check that the app starts, and any proxy in front of it")
    if status in (401, 403, 429):
        return Finding(Cause.UNREACHABLE, blocked, "let Stepwell past the login or firewall in front of it")
    return Finding(Cause.WRONG_PATH, f"The path is wrong: {said}", "sync it by the URL at which it is now served")


def _judge_sdk(app: _Expected, answer: _Answer) -> Finding | None:
    where, set_up = f"The app at {public_url(app.url)}", f"start it with {advice(app.signing_key)}"
    if answer.status == 401 and app.signing_key:
        return Finding(Cause.KEY_MISMATCH, f"{where} refuses Stepwell's signing key", set_up)
    if answer.status == 401:
        problem = f"{where} is in production mode and wants signed calls, but Stepwell has no signing key"
        return Finding(Cause.APP_IN_PRODUCTION, problem, set_up)
    seen = _Introspection()
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        seen = msgspec.json.decode(answer.body, type=_Introspection)
    if seen.app_id and seen.app_id != app.name:
        return Finding(Cause.ANOTHER_APP, f"{where} now calls itself {seen.app_id[:100]!r}", "sync it")
    if seen.mode == "dev" and not settings.DEV_MODE:
        problem = f"{where} is in dev mode, in which it checks no signature and may send its events to a dev server"
        return Finding(Cause.APP_IN_DEV, problem, f"unset INNGEST_DEV, and {set_up}")
    if None not in (seen.function_count, app.function_count) and seen.function_count != app.function_count:
        served, synced = seen.function_count or 0, app.function_count or 0
        problem = f"{where} serves {counted(served, 'function')} where its last sync had {synced:,}"
        if served < synced:
            return Finding(Cause.FUNCTIONS_GONE, problem, "put back what is gone, or sync it")
        return Finding(Cause.FUNCTIONS_ADDED, problem, "sync it, or the new ones will not run")
    return None
