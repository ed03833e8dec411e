from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from engine.syncing.history import record_sync
from engine.syncing.watching import probe_due_apps
from insights.diagnoses import attention
from insights.diagnoses.attention import diagnose_app, needing_attention
from runs.models import App, Function, Heartbeat, Sync
from tests.support.engine import function
from tests.support.history import add_run
from tests.support.upstream import Upstream
from ui.formats import format_minute

SDK = {"x-inngest-sdk": "py:v0.5"}
THREE = [function(key, on=key) for key in "abc"]


def sentences(engine):
    return [one.sentence for one in needing_attention(engine.environment)]


def add_runs(keys, status, count=5, minutes_ago=0):
    for work in Function.objects.filter(key__in=keys):
        for _ in range(count):
            add_run(work, status, ago=timedelta(minutes=minutes_ago, seconds=1))


@pytest.mark.parametrize(
    ("keys", "damage"),
    [
        ("b", "one of the 3 functions of shop is failing (b)"),
        ("ac", "2 of the 3 functions of shop are failing (a, c)"),
        ("abc", "all 3 functions of shop are failing"),
    ],
)
def test_a_deploy_that_breaks_one_function_many_or_all(engine, keys, damage):
    engine.register(*THREE)
    Sync.objects.update(created_at=(synced_at := timezone.now() - timedelta(minutes=5)))
    add_runs("abc", "completed", count=1, minutes_ago=20)
    add_runs(keys, "failed", count=4)
    assert sentences(engine) == []
    add_runs(keys, "retrying", count=1)
    (sentence,) = sentences(engine)
    assert sentence.startswith(f"Since the sync of {format_minute(synced_at)}, {damage}, though no probe")


def test_a_deploy_is_not_blamed_for_what_failed_before_it(engine):
    engine.register(*THREE)
    for status in ("completed", "failed"):
        add_runs("a", status, count=1, minutes_ago=20)
    add_runs("a", "failed")
    assert sentences(engine) == []


def test_functions_that_the_app_no_longer_serves_until_it_is_synced(engine, client):
    with Upstream(lambda _: (200, {"function_count": 2}, SDK)) as app:
        engine.register(*THREE, url=app.url)
        probe_due_apps()
    add_runs("c", "retrying", count=2)
    add_runs("a", "completed", count=2)
    (gone,) = needing_attention(engine.environment)
    assert gone.sentence == (
        f"The app at {app.url} serves 2 functions where its last sync had 3, and one of the 3 functions of shop is "
        "failing (c); put back what is gone, or sync it."
    )
    assert gone.evidence[1].label == "2 failing runs"
    assert client.get(gone.evidence[1].href).text.count("data-row-link") == 2
    engine.register(*THREE[:2], url=app.url)
    (removed,) = sentences(engine)
    assert removed.endswith("removed one of the 3 functions of shop (c), and runs of a removed function are failing.")


def test_a_removed_function_needs_attention_only_while_its_events_come(engine):
    engine.register(*THREE)
    engine.register(THREE[0], function("d", on="b"))
    Function.objects.update(archived_at=F("archived_at") - timedelta(minutes=2))
    engine.send("b")
    assert [one.kind for one in diagnose_app(engine.environment, App.objects.get())] == ["functions_removed"]
    assert sentences(engine) == []
    engine.send("c")
    assert sentences(engine)[0].endswith("(b, c), and the event c still comes but starts nothing.")


def test_an_app_that_syncs_no_functions_has_stopped_but_a_renamed_one_has_not(engine):
    engine.register(*THREE)
    engine.register()
    assert sentences(engine)[0].endswith("removed all 3 functions of shop (a, b, c).")
    engine.register(function(app="store"), app="store", url=App.objects.get().url)
    assert sentences(engine) == []


def test_a_failed_sync_is_told_once_and_gives_way_to_its_cause(engine, client):
    with Upstream(lambda _: (200, {"function_count": 3}, SDK)) as app:
        engine.register(*THREE, url=app.url)
        record_sync(engine.environment, app.url, "The cron schedule is <b>invalid</b>.")
        probe_due_apps()
    assert sentences(engine) == [
        "Cannot sync shop: The cron schedule is <b>invalid</b>. "
        "Its functions stay as they were, and no function of shop is failing."
    ]
    assert client.get("/env/dev/attention/").text.count("&lt;b&gt;invalid") == 1
    assert "invalid" not in client.get("/env/dev/").text

    client.post(f"/env/dev/apps/{App.objects.get().id}/probe/")
    probe_due_apps()
    assert sentences(engine) == [
        f"Cannot connect to the app at {app.url}: Connection refused, so all 3 functions of shop fail when called; "
        "check that it is running."
    ]


def test_a_long_list_is_folded_and_keeps_secrets_out(engine, client):
    for number in range(9):
        record_sync(engine.environment, f"http://127.0.0.1:1/{number}?token=hunter2", "It did not answer.")
    page = client.get("/env/dev/attention/").text
    assert (page.count("Cannot sync an app: It did not answer."), "Show 2 more" in page) == (7, True)
    assert "hunter2" not in page
    assert client.get("/env/dev/attention/?all").text.count("data-diagnosis") == 9


def test_a_check_that_cannot_be_made_says_so_and_stops_no_other(engine, monkeypatch):
    def too_slow(_environment):
        connection.cursor().execute("SELECT pg_sleep(5)")

    monkeypatch.setattr(attention, "_LONGEST_STATEMENT", "500ms")
    monkeypatch.setattr(attention, "diagnose_backlogs", too_slow)
    Heartbeat.objects.filter(role="worker").delete()
    record_sync(engine.environment, "http://127.0.0.1:1/", "It did not answer.")
    assert sentences(engine) == [
        "Apps and backlogs could not be checked, because none of Stepwell's workers is running.",
        "Cannot sync an app: It did not answer.",
        "Backlogs could not be checked: canceling statement due to statement timeout.",
    ]


def test_a_healthy_environment_shows_nothing_and_costs_the_same_at_any_size(engine, client):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert "Needs attention" not in client.get("/env/dev/attention/").text
        return len(made)

    engine.register(*THREE)
    queries()
    few = queries()
    for app in ("x", "y"):
        engine.register(*(function(f"f{n}", app=app) for n in range(20)), app=app)
    assert queries() == few


def test_runs_that_retry_on_an_app_that_the_probe_cannot_reach_are_not_told_again(engine):
    call = engine.start(retries=5)
    engine.rounds.play(
        [engine.answered(call, {"name": "AppUnreachable", "message": "No."}, 500, retry_after="60")], 0, False
    )
    assert [one.kind for one in needing_attention(engine.environment)] == ["app_unreachable"]
    with Upstream(lambda _: (502, b"")) as proxy:
        App.objects.update(url=proxy.url)
        probe_due_apps()
    assert [one.kind for one in needing_attention(engine.environment)] == ["unreachable"]


def test_an_app_that_has_moved_is_mended_by_its_new_url_even_while_the_old_one_is_asked(engine, client):
    with Upstream(lambda _: (404, b"")) as old:
        engine.register(*THREE, url=old.url)
        record_sync(engine.environment, old.url, "It answered HTTP 404.")
        probe_due_apps()
    (moved,) = needing_attention(engine.environment)
    assert moved.evidence[-1].label == "Enter its new URL"
    assert f'name="url" value="{old.url}"' in client.get(moved.evidence[-1].href).text

    engine.register(*THREE, url=f"{old.url}/new")
    record_sync(engine.environment, old.url, "It answered HTTP 404.")
    assert sentences(engine) == []
    assert "Cannot sync" not in client.get("/env/dev/apps/").text
    record_sync(engine.environment, f"{old.url}/newer", "Its id is too long", App.objects.get())
    assert sentences(engine)[0].startswith("Cannot sync shop: Its id is too long. Its functions stay")


def test_removals_by_several_syncs_are_not_laid_to_the_last(engine):
    def removal():
        return diagnose_app(engine.environment, App.objects.get())[0].sentence

    engine.register(*THREE, function("d", on="d"))
    engine.register(*THREE[:2])
    assert removal().startswith("A sync on ")
    Function.objects.update(archived_at=F("archived_at") - timedelta(hours=2))
    engine.register(THREE[0])
    assert removal().startswith("Syncs up to ")
