from datetime import timedelta

import pytest
from django.db.models import F

from engine.syncing.history import record_sync
from runs.models import App, Function, Sync
from tests.support.engine import function, registration
from tests.support.sdk import SdkApp
from tests.support.server import Server, free_port
from tests.support.waiting import wait_for


def register(client, *functions):
    return client.post("/fn/register", registration(*functions), content_type="application/json")


def live_keys():
    return sorted(Function.objects.filter(archived_at=None).values_list("key", flat=True))


def test_a_sync_replaces_the_function_list(client, engine):
    assert register(client, function("a"), function("b")).json()["modified"] is True
    assert register(client, function("a"), function("b")).json()["modified"] is False
    register(client, function("b"), function("c", on="other"))
    assert live_keys() == ["b", "c"]
    assert list(Sync.objects.order_by("id").values_list("added", "removed")) == [(["a", "b"], []), (["c"], ["a"])]
    engine.send()
    assert len(engine.claim()) == 1

    register(client, function("a"))
    assert live_keys() == ["a"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (function("b", triggers=[{"event": "go", "expression": "event.data. >"}]), "the expression"),
        (function("b", triggers=[{}]), "needs an event or a cron"),
        (function("b", cancel=[{"event": "x", "timeout": "soon"}]), "soon"),
        (function("b", steps={"step": {"runtime": {"url": "file:///etc"}}}), "not an http"),
        (function("a"), "Two functions"),
    ],
)
def test_a_failed_sync_says_why_and_leaves_the_last_good_functions(client, environment, bad, cause):
    register(client, function("old"))
    response = register(client, function("a"), bad)
    assert response.status_code == response.json()["status"] == 400
    assert cause in response.json()["error"]
    assert live_keys() == ["old"]
    assert cause in client.get("/env/dev/functions/").text


def test_an_app_that_is_renamed_leaves_no_second_listener(client, engine):
    for app in ("old", "new"):
        body = registration(function(app=app), app=app, url="http://127.0.0.1:1/api/inngest")
        client.post("/fn/register", body, content_type="application/json")
    engine.send()
    (call,) = engine.claim()
    assert engine.run(call).function.app.name == "new"


def test_malformed_json_is_refused(client, environment):
    response = client.post("/fn/register", "{", content_type="application/json")
    assert (response.status_code, response.json()["error"]) == (
        400,
        "The body is not valid JSON: Input data was truncated.",
    )


def test_an_app_started_later_is_picked_up_and_each_failure_says_why(migrated_dir):
    port, cloud_port = free_port(), free_port()
    urls = [
        f"http://127.0.0.1:{port}/api/inngest",
        f"http://127.0.0.1:{port}/",
        f"http://127.0.0.1:{cloud_port}/api/inngest",
    ]
    with (
        Server("dev", "--data-dir", migrated_dir, *(part for url in urls for part in ("-u", url))) as server,
        SdkApp(server, signing_key=None, port=port) as app,
        SdkApp(server, port=cloud_port) as in_cloud_mode,
    ):

        def page():
            return server.http.get("/env/dev/functions/").text

        assert f"INNGEST_DEV={server.url}" in server.output
        assert f"INNGEST_DEV={server.url}" in page()
        wait_for(lambda: "Connection refused. Is it running?" in page())

        for each in (app, in_cloud_mode):
            each.function()(lambda ctx: "ok")
            each.serve()
        wait_for(lambda: server.get("functions")["items"])
        assert server.run_of(server.send(app.event()), "completed")["output"] == "ok"
        wait_for(lambda: "Connection refused" not in page())
        assert "answered HTTP 404, but not as an Inngest SDK does" in page()
        assert "wants signed requests" in page()
        assert [item["app_id"] for item in server.get("functions")["items"]] == [app.id]


def test_the_same_result_again_is_counted_with_its_first_and_last_time(client, environment):
    for functions in [[function()]] * 2 + [[function(triggers=[{}])]] * 3 + [[function()]]:
        register(client, *functions)
    syncs = client.get("/api/syncs").json()["items"]
    assert [(sync["count"], bool(sync["error"])) for sync in syncs] == [(1, False), (3, True), (2, False)]
    assert Sync.objects.filter(checked_at__gt=F("created_at")).count() == 2
    assert "3 times" in client.get("/env/dev/apps/").text


def test_every_attempt_can_be_reached_by_paging(client, environment):
    errors = [record_sync(environment, "", f"Error {number}.").error for number in range(60)][::-1]
    first = client.get("/api/syncs").json()
    second = client.get("/api/syncs", {"cursor": first["next"]}).json()
    assert ([sync["error"] for sync in first["items"] + second["items"]], second["next"]) == (errors, None)
    assert "Error 0." in client.get("/env/dev/apps/", {"cursor": first["next"]}).text
    assert client.get("/api/syncs?cursor=x").status_code == client.get("/env/dev/apps/?cursor=x").status_code == 400


def test_a_removed_app_starts_nothing_keeps_its_history_and_can_come_back(client, engine):
    run = engine.finish(engine.start())
    client.post(f"/env/dev/apps/{run.function.app_id}/remove/")
    engine.send()
    assert (engine.claim(), client.get(f"/api/runs/{run.id}").json()["status"]) == ([], "completed")
    assert Sync.objects.latest("id").is_removal
    register(client, function())
    assert live_keys() == ["work"]


def test_removing_a_replaced_app_spares_the_one_that_has_its_url(client, environment):
    for app in ("old", "new"):
        body = registration(function(app, app=app), app=app, url="http://127.0.0.1:1/api/inngest")
        client.post("/fn/register", body, content_type="application/json")
    assert client.post(f"/env/dev/apps/{App.objects.get(name='old').id}/remove/").status_code == 302
    assert live_keys() == ["new"]


def test_a_deploy_that_changes_only_code_is_a_sync_of_its_own(engine):
    engine.register(function())
    engine.register(function())
    Sync.objects.update(checked_at=F("checked_at") - timedelta(minutes=2))
    engine.register(function())
    assert list(Sync.objects.order_by("id").values_list("count", "added")) == [(2, ["work"]), (1, [])]


def test_a_function_with_an_empty_id_can_still_be_filtered_by(engine):
    engine.register(function(key=""))
    assert Function.objects.get().key == "shop-"
