"""Stepwell asks an app for its functions."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from access.keys import use_option_keys
from runs.models import Function
from tests.support.engine import function
from tests.support.scripted_app import ScriptedApp
from tests.support.sdk import SdkApp
from tests.support.server import SIGNING_KEY, free_port


def sync(server, url):
    return server.http.post("/api/syncs", json={"url": url})


def history(server, app):
    return [item for item in server.get("syncs")["items"] if item["app_id"] == app.id]


def nowhere():
    """An origin at which an app cannot register, so that only an in-band sync can succeed."""
    return f"http://127.0.0.1:{free_port()}"


def test_a_python_app_syncs_in_band(server, app):
    app.function()(lambda ctx: "ok")
    app.client._api_origin = nowhere()
    app.serve()
    assert sync(server, app.url).json()["app_id"] == app.id
    assert app.play("completed")["output"] == "ok"


def test_a_typescript_app_syncs_in_band(server, ts):
    ts.serve("fn({}, () => 'ok')", client=json.dumps({"baseUrl": nowhere()}))
    assert sync(server, ts.url).json()["added"] == ["work"]
    assert ts.play("completed")["output"] == "ok"


def test_both_directions_describe_an_app_alike(server, app, ts):
    app.function()(lambda ctx: "ok")
    app.sync()
    ts.sync("fn({}, () => 'ok')")
    for each in (app, ts):
        assert sync(server, each.url).json()["count"] > 1
        assert len(history(server, each)) == 1


def test_a_typescript_app_in_dev_mode_falls_back_and_is_not_changed_by_being_asked(server, ts):
    ts.serve("fn({}, () => 'ok')", client="{isDev: true}")
    assert [sync(server, ts.url).status_code for _ in range(3)] == [200] * 3
    (only,) = history(server, ts)
    assert only["count"] >= 3
    assert ts.play("completed")["output"] == "ok"


def test_more_syncs_at_once_than_there_are_connections_each_find_their_result(server, app):
    app.client._mode = type(app.client._mode).DEV_SERVER  # in which it always calls back
    app.function()(lambda ctx: "ok")
    app.serve()
    with ThreadPoolExecutor(20) as pool:
        assert {response.status_code for response in pool.map(lambda _: sync(server, app.url), range(20))} == {200}
    assert sum(item["count"] for item in history(server, app)) >= 20


def test_an_app_with_another_key_is_told_so(server):
    with SdkApp(server, signing_key="99999999") as app:
        app.function()(lambda ctx: "ok")
        app.serve()
        response = sync(server, app.url)
    assert response.status_code == 422
    assert "same INNGEST_SIGNING_KEY" in response.json()["error"]


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1:8000", "ftp://127.0.0.1/", "http://127.0.0.1:x/", "http://127.0.0.1/\0"]
)
def test_a_bad_url_is_refused(client, environment, url):
    response = client.post("/api/syncs", {"url": url}, content_type="application/json")
    assert (response.status_code, "whole serve URL" in response.json()["error"]) == (400, True)


@pytest.mark.parametrize(
    ("key", "age", "change", "cause"),
    [
        ("9999", 0, {}, "wrong or outdated signature"),
        (SIGNING_KEY, 600, {}, "wrong or outdated signature"),
        (None, 0, {}, "did not register here"),
        (SIGNING_KEY, 0, {"url": None}, "not as expected"),
        (SIGNING_KEY, 0, {"functions": [function("new", triggers=[{}])]}, "needs an event or a cron"),
    ],
)
def test_a_bad_in_band_reply_is_recorded_and_changes_nothing(client, environment, key, age, change, cause):
    use_option_keys(environment, None, SIGNING_KEY)
    with ScriptedApp() as app:

        def ask(key, age, **fields):
            app.answer_in_band(key, age, **fields)
            return client.post("/api/syncs", {"url": app.url}, content_type="application/json")

        assert ask(SIGNING_KEY, 0, functions=[function("old")]).status_code == 200
        assert cause in ask(key, age, **{"functions": [function("new")], **change}).json()["error"]
    failed, _ = client.get("/api/syncs").json()["items"]
    assert (failed["app_id"], failed["count"], cause in failed["error"]) == ("shop", 1, True)
    assert [function.key for function in Function.objects.filter(archived_at=None)] == ["old"]
    assert not any("x-inngest-server-kind" in headers for headers in app.puts)
