import re
from datetime import timedelta

import pytest
from django.utils import timezone

from runs.cron import in_words
from runs.filters import FunctionFilter
from runs.models import Function
from runs.pages import function_list
from tests.support.engine import function
from tests.support.history import add_function, add_run


def keys(client, **query):
    return " ".join(
        item["function_id"] for item in client.get("/api/functions", {"last": "24h", **query}).json()["items"]
    )


@pytest.fixture
def fleet(environment):
    busy, flaky, down, slow = (add_function(environment, key) for key in ("busy", "flaky", "down", "slow"))
    add_function(environment, "idle", "depot", triggers=[{"event": "stock/low"}])
    add_function(environment, "gone", archived_at=timezone.now())
    Function.objects.filter(id=slow.id).update(paused_at=timezone.now())
    for _ in range(9):
        add_run(busy, ago=timedelta(seconds=5))
    for _ in range(6):
        add_run(busy, ago=timedelta(hours=30))
        add_run(down, ago=timedelta(hours=2))
    add_run(busy, "retrying")
    moment = timezone.now() - timedelta(minutes=5)
    for status in ("failed", "failed", "completed"):
        add_run(flaky, status, queued_at=moment, started_at=moment)
    add_run(down, "retrying", ago=timedelta(minutes=3)), add_run(down, "retrying")
    add_run(slow, ago=timedelta(hours=5), duration_ms=9000)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, "down flaky busy slow idle"),
        ({"sort": "worst"}, "down flaky busy slow idle"),
        ({"sort": "name"}, "busy down flaky idle slow"),
        ({"sort": "app"}, "idle busy down flaky slow"),
        ({"sort": "volume"}, "busy down flaky slow idle"),
        ({"sort": "failure_rate"}, "flaky busy down slow idle"),
        ({"sort": "p90"}, "slow busy down flaky idle"),
        ({"sort": "last_run"}, "busy down flaky slow idle"),
        ({"state": "failing"}, "down flaky busy"),
        ({"state": "paused"}, "slow"),
        ({"state": "archived"}, "gone"),
        ({"state": "active", "app": "shop"}, "down flaky busy"),
        ({"q": "STOCK"}, "idle"),
    ],
)
def test_sorting_and_filtering(client, fleet, query, expected):
    assert keys(client, **query) == expected


def test_an_outage_shows_before_any_run_has_failed(client, fleet):
    page = client.get("/env/dev/functions/")
    down, _, busy, *_ = (row.figures for row in page.context["rows"])
    assert (down.failure_rate, down.retrying, down.is_failing_now) == (0, 2, True)
    assert (busy.retrying, busy.is_failing_now, busy.volume_before) == (1, False, 6)
    assert all(words in page.text for words in ("Failing now", "+67%", "Paused"))


@pytest.mark.parametrize("sort", [value for value, _ in FunctionFilter.base_filters["sort"].extra["choices"]])
def test_the_pages_of_the_list_make_up_the_whole(client, fleet, monkeypatch, sort):
    monkeypatch.setattr(function_list, "PAGE_SIZE", 2)
    pages = [client.get("/env/dev/functions/", {"sort": sort}).context["page"]]
    while pages[-1].next:
        pages.append(client.get("/env/dev/functions/", {"sort": sort, "cursor": pages[-1].next}).context["page"])
    assert len(pages) == 3
    assert " ".join(row.function.key for page in pages for row in page.items) == keys(client, sort=sort)
    for cursor in (pages[0].next, "stale"):
        other = client.get("/env/dev/functions/", {"sort": "app" if sort == "name" else "name", "cursor": cursor})
        assert (other.status_code, "First page" in other.text) == (400, True)


def test_a_live_update_covers_rows_that_are_not_on_the_first_page_and_names_an_outage(client, fleet, monkeypatch):
    monkeypatch.setattr(function_list, "PAGE_SIZE", 1)
    shown = [f"function-{Function.objects.get(key=key).id}" for key in ("busy", "slow")]
    query = {"sort": "name", "state": "failing"}
    page = client.get("/env/dev/functions/", query, headers={"X-Open-Rows": " ".join(shown)})
    assert [row.id for row in page.context["rows"] + page.context["watched"]] == shown
    assert [row.function.key for row in page.context["failing_now"]] == ["down"]


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 6 * * *", "At 06:00 every day, UTC"),
        ("TZ=Asia/Tokyo 30 9 * * MON-FRI", "At 09:30 on Monday through Friday, Asia/Tokyo"),
        ("*/5 * * * *", "Every fifth minute of every hour"),
        ("0 0 31 2 *", "Never"),
        ("@every 1h", "@every 1h"),
    ],
)
def test_a_schedule_in_words(cron, words):
    assert in_words(cron) == words


def test_the_configuration_is_put_in_words_and_shows_no_password(client, engine):
    config = function(
        concurrency=[{"limit": 5, "key": "event.data.user"}],
        throttle={"limit": 10, "period": "1m"},
        debounce={"period": "90s"},
        cancel=[{"event": "stop", "if": "event.data.id == async.data.id"}],
        triggers=[{"cron": "0 6 * * *"}],
    )
    config["steps"]["step"]["runtime"]["url"] = "http://user:hunter2@127.0.0.1:1/api/inngest"
    engine.register(config, url="http://user:hunter2@127.0.0.1:1/api/inngest")
    page = client.get(f"/env/dev/functions/{Function.objects.get().id}/configuration/")
    assert page.context["settings"] == [
        ("Retries", "1 for each step"),
        ("Concurrency", "Steps executing at once: 5 for each event.data.user"),
        ("Throttle", "10 in 1m; the rest wait"),
        ("Debounce", "Starts after 1m 30s of quiet"),
        ("Cancelled by", "stop if event.data.id == async.data.id"),
    ]
    assert "06:00:00.000 UTC" in page.text
    assert "hunter2" not in page.text


def test_a_sparkline_has_every_started_run_with_the_failed_ones_on_its_baseline(client, fleet):
    page = client.get("/env/dev/functions/?function=flaky").text
    every, failed = re.search(r'<path d="([^"]*)"/><path class="failed" d="([^"]*)"', page).groups()
    assert (every.partition("v")[2], failed.partition("v")[2]) == ("-20.0", "-13.3")
