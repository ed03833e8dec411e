"""Which apps are synced unasked, and for how long."""

import asyncio
from datetime import timedelta

import pytest
from django.db import connections
from django.db.models import F

from access.audit import Actor
from access.keys import use_option_keys
from db.thread import DatabaseThread
from engine.http import open_session
from engine.syncing import polling
from engine.syncing.actions import remove_app
from engine.syncing.history import record_sync
from runs.models import App, Sync
from tests.support.engine import function
from tests.support.scripted_app import ScriptedApp
from tests.support.server import SIGNING_KEY
from tests.support.waiting import wait_for


def is_due_after(seconds):
    Sync.objects.update(checked_at=F("checked_at") - timedelta(seconds=seconds))
    return bool(polling.due_urls())


def test_dev_picks_up_a_change_in_an_app_that_registered_itself(server, app):
    app.function()(lambda ctx: "ok")
    app.sync()
    app.stop()

    @app.function()
    def added(ctx):
        return "ok"

    app.serve()
    wait_for(lambda: server.get("functions", app=app.id, function="added")["items"])


@pytest.mark.parametrize(("failures", "not_yet", "then"), [(0, 0, 5), (4, 10, 10), (50, 20, 10)])
def test_an_app_that_keeps_failing_is_asked_less_often(engine, failures, not_yet, then):
    sync, _ = engine.register(function())
    for _ in range(failures):
        record_sync(engine.environment, sync.url, "Connection refused.")
    assert (is_due_after(not_yet), is_due_after(then)) == (False, True)


def test_a_removed_app_is_left_alone(engine):
    engine.register(function())
    remove_app(Actor(engine.environment, "Console"), App.objects.get())
    assert engine.environment.audit_entries.get().summary == "Remove the app shop"
    assert not is_due_after(3600)


def test_outside_dev_a_given_url_is_asked_until_it_has_synced_and_no_other_at_all(engine, settings, monkeypatch):
    settings.DEV_MODE = False
    monkeypatch.setattr(polling, "_SECONDS_WHEN_AWAITED", 0)
    use_option_keys(engine.environment, None, SIGNING_KEY)
    engine.register(function(app="known"), app="known")
    assert is_due_after(3600)

    async def poll(app):
        database = DatabaseThread("test")
        async with open_session() as http, asyncio.timeout(30):
            poller = asyncio.create_task(polling.Poller(http, database).run())
            await asyncio.to_thread(wait_for, lambda: len(app.puts) > 2)
            app.answer_in_band(SIGNING_KEY, functions=[function()])
            await poller
        await database.run(connections.close_all)

    with ScriptedApp() as app:
        settings.SDK_URLS = [app.url]
        asyncio.run(poll(app))
    known, failed, synced = Sync.objects.order_by("id")
    assert (known.count, failed.count > 1, synced.count, synced.added) == (1, True, 1, ["work"])
