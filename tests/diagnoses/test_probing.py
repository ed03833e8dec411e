"""What the real SDKs answer to a probe, and what else may be at an app's address."""

import threading
from datetime import timedelta
from types import SimpleNamespace

import inngest
import pytest
from django.db import connection, connections

from access.audit import Actor
from access.keys import forget_keyring, use_option_keys
from engine.models import Probe
from engine.syncing import probing
from engine.syncing.actions import sync_for, sync_now
from engine.syncing.probing import probe_apps
from engine.syncing.watching import probe_due_apps, want_probe
from runs.models import App, Function, Sync
from tests.support.engine import function
from tests.support.history import add_run
from tests.support.sdk import SdkApp
from tests.support.server import SIGNING_KEY
from tests.support.typescript import TypeScriptApp
from tests.support.upstream import Upstream

NO_SERVER = SimpleNamespace(url="http://127.0.0.1:1")
TS_FUNCTIONS = 'fn({ id: "a", onFailure() {} }, () => {}); fn({ id: "b" }, () => {});'
SDK = {"x-inngest-sdk": "js:v4"}


def cause():
    (finding,) = probe_apps([App.objects.get()])
    return finding and finding.cause


def python_app(signing_key):
    app = SdkApp(NO_SERVER, signing_key)
    app.function(fn_id="a", on_failure=lambda ctx: None)(lambda ctx: None)
    app.function(fn_id="b", trigger=inngest.TriggerCron(cron="0 0 1 1 *"))(lambda ctx: None)
    app.serve()
    return app


def typescript_app(major, signing_key):
    app = TypeScriptApp(NO_SERVER, major)
    app.serve(TS_FUNCTIONS, client="{}" if signing_key else "{ isDev: true }")
    return app


@pytest.mark.parametrize("major", [None, 3, 4], ids=["python", "v3", "v4"])
def test_each_sdk_in_each_state(environment, settings, major):
    def start(signing_key):
        return typescript_app(major, signing_key) if major else python_app(signing_key)

    use_option_keys(environment, None, SIGNING_KEY)
    with start(SIGNING_KEY) as app:
        assert sync_now(environment, app.url).error == ""
        registered = list(Function.objects.values()), list(Sync.objects.values())
        assert cause() is None
        use_option_keys(environment, None, "ffff")
        assert cause() == "key_mismatch"

        use_option_keys(environment, None, None)
        forget_keyring()
        assert cause() == "app_in_production_mode"
        assert (list(Function.objects.values()), list(Sync.objects.values())) == registered

        use_option_keys(environment, None, SIGNING_KEY)
        extra = Function.objects.create(app=App.objects.get(), key="c", slug="c", name="c")
        assert cause() == "functions_gone"
        extra.delete()
        Function.objects.filter(key="b").update(archived_at="2020-01-01T00:00Z")
        assert cause() == "functions_added"
        Function.objects.update(archived_at=None)
        App.objects.update(name="before")
        assert cause() == "another_app"
        if not major:  # Node's handler answers at any path
            App.objects.update(url=app.url.replace("/api/", "/old/"))
            assert cause() == "wrong_path"

    App.objects.update(url=app.url)
    assert cause() == "unreachable"
    with start(None) as in_dev_mode:
        App.objects.update(url=in_dev_mode.url)
        assert cause() is None
        settings.DEV_MODE = False
        assert cause() == "app_in_dev_mode"


@pytest.mark.parametrize(
    ("to_get", "to_post", "expected"),
    [
        ((405, b""), (200, b"", SDK), None),
        ((200, b"\xff", SDK), None, None),
        ((200, b"<html>"), (200, b"<html>"), "wrong_path"),
        ((302, b"", {"location": "/login"}), (302, b"", {"location": "/login"}), "wrong_path"),
        ((401, {"message": "Log in"}), (401, {"message": "Log in"}), "unreachable"),
        ((502, b""), (502, b""), "unreachable"),
    ],
)
def test_what_stands_in_front_of_an_app(engine, to_get, to_post, expected):
    with Upstream(lambda request: to_get if request.method == "GET" else to_post) as app:
        engine.register(function(), url=app.url.replace("//", "//user:hunter2@") + "/api?token=hunter2")
        (finding,) = probe_apps([App.objects.get()])
    assert (finding and finding.cause) == expected
    assert "hunter2" not in str(finding)
    assert {request.path.partition("?")[0] for request in app.requests} == {"/api"}


def test_a_silent_app_is_asked_twice_and_holds_no_connection_and_no_other_round(engine, monkeypatch):
    monkeypatch.setattr(probing, "SECONDS_TO_ANSWER", 0.3)
    prober, done, held = connections["default"], threading.Event(), []

    def answer(_request):
        held.append(prober.connection)
        want_probe(App.objects.get())
        probe_due_apps()
        connection.close()
        done.wait(5)
        return 200, b""

    with Upstream(answer) as app:
        engine.register(function(), url=app.url)
        probe_due_apps()
        done.set()
    assert held == [None, None]
    assert "did not answer in time" in Probe.objects.get().problem


def test_a_healthy_app_is_asked_again_only_when_there_is_a_reason(engine):
    def is_asked_after(seconds):
        Probe.objects.update(checked_at=Probe.objects.get().checked_at - timedelta(seconds=seconds))
        before = len(app.requests)
        probe_due_apps()
        return len(app.requests) > before

    with Upstream(lambda _: (200, {"function_count": 1}, SDK)) as app:
        engine.register(function(), url=app.url)
        Sync.objects.update(created_at="2020-01-01T00:00Z")
        probe_due_apps()
        assert len(app.requests) == 1
        assert not is_asked_after(500)
        assert is_asked_after(101)
        want_probe(App.objects.get())
        assert is_asked_after(0)
        assert not is_asked_after(0)
        engine.register(function(retries=5), url=app.url)
        assert is_asked_after(0)
        add_run(Function.objects.get(), "retrying")
        assert not is_asked_after(0)
        assert is_asked_after(21)


def test_outside_dev_nothing_is_asked_unsigned(engine, settings):
    settings.DEV_MODE = False
    with Upstream(lambda _: (200, b"", SDK)) as app:
        engine.register(function(), url=app.url)
        assert cause() == "key_mismatch"
        assert "no signing key" in sync_for(Actor(engine.environment, "Console"), f"{app.url}?token=hunter2").error
    assert app.requests == []
    assert engine.environment.audit_entries.get().summary == f"Sync {app.url}"
