"""Syncs apps unasked, so that one started later or changed since is picked up."""

import asyncio
from datetime import timedelta
from functools import partial

import aiohttp
from django.conf import settings
from django.db.models import F
from django.db.models.functions import Now

from db.thread import DatabaseThread
from engine.loops import persist
from engine.syncing.attempts import SyncAttempt
from engine.syncing.history import serve_url
from runs.models import App, Sync

_SECONDS_WHEN_SYNCED, _SECONDS_WHEN_AWAITED, _LONGEST_SECONDS = 5, 1, 30


class Poller:
    def __init__(self, http: aiohttp.ClientSession, database: DatabaseThread) -> None:
        self._http, self._database = http, database
        self._in_hand = set(settings.SDK_URLS)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for url in set(settings.SDK_URLS):
                group.create_task(self._follow_given(url))
            while settings.DEV_MODE:
                await persist(partial(self._start_due, group), "find the apps to sync")
                await asyncio.sleep(_SECONDS_WHEN_SYNCED)

    async def _follow_given(self, url: str) -> None:
        while True:
            synced = await self._sync(url)
            if synced and not settings.DEV_MODE:
                return
            await asyncio.sleep(_SECONDS_WHEN_SYNCED if synced else _SECONDS_WHEN_AWAITED)

    async def _start_due(self, group: asyncio.TaskGroup) -> None:
        # A task each, so that an app stopped in a debugger holds up no other.
        for url in await self._database.run(due_urls) - self._in_hand:
            self._in_hand.add(url)
            group.create_task(self._sync_known(url))

    async def _sync_known(self, url: str) -> None:
        await self._sync(url)
        self._in_hand.remove(url)

    async def _sync(self, url: str) -> bool:
        synced = False

        async def try_once() -> None:
            nonlocal synced
            attempt = await self._database.run(SyncAttempt, settings.DEFAULT_ENVIRONMENT, url)
            sync = await self._database.run(attempt.record, await attempt.ask(self._http))
            synced = not sync.error

        await persist(try_once, "sync an app")
        return synced


def due_urls() -> set[str]:
    """Of the apps that still have functions. Read from the history, so that anyone's attempt counts."""
    environment = {"environment__name": settings.DEFAULT_ENVIRONMENT}
    urls = {serve_url(app.url) for app in App.objects.filter(**environment).with_functions() if app.can_sync}
    latest = Sync.objects.filter(url__in=urls, **environment).newest_per_url().annotate(age=Now() - F("checked_at"))
    return urls - {sync.url for sync in latest if sync.age < _pause_after(sync)}


def _pause_after(sync: Sync) -> timedelta:
    seconds = min(_SECONDS_WHEN_SYNCED * (sync.count if sync.error else 1), _LONGEST_SECONDS)
    # The attempt ended a moment after its round began, and must not miss the round in which it is due.
    return timedelta(seconds=seconds - 1)
