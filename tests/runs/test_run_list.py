import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from runs.models import Run
from tests.support.engine import errored, function, invoke, sleep, wait
from tests.support.history import RandomHistory, add_function, add_run, add_step


def every_page(client, **query):
    ids, cursor = [], ""
    while cursor is not None:
        page = client.get("/api/runs", {"limit": 3, "cursor": cursor, **query}).json()
        ids, cursor = ids + [run["run_id"] for run in page["items"]], page["next"]
    return ids


@pytest.fixture
def named(environment):
    pay, traced = add_function(environment), add_function(environment, "task", "celery", "otlp")
    runs = {
        "quick": add_run(pay, duration_ms=80),
        "slept": add_run(pay, duration_ms=240_000, active_ms=50),
        "declined": add_run(pay, "failed", error_message="Card 100% declined", failed_step="charge-10482"),
        "crashed": add_run(traced, "failed", duration_ms=2500, error_type="KeyError"),
        "retrying": add_run(pay, "retrying"),
    }
    add_step(runs["retrying"], "charge", status="retrying", error_message="Gateway answered 503")
    add_step(runs["quick"], "charge", 70, error_message="503", latest=False, number=0)
    add_step(runs["slept"], "notify", 40)
    return {run.id: name for name, run in runs.items()}


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({"source": "otlp"}, "crashed"),
        ({"error": "DECLINED"}, "declined"),
        ({"error": "keyerr"}, "crashed"),
        ({"error": "503"}, "retrying"),
        ({"error": "%"}, "declined"),
        ({"min_duration": "2.5s"}, "crashed slept"),
        ({"min_duration": "3m 05s"}, "slept"),
        ({"min_duration": "90ms", "max_duration": "1S"}, "declined"),
        ({"max_duration": "0ms"}, ""),
        ({"min_active": "1s"}, "crashed"),
        ({"failed_step": "charge-10482"}, "declined"),
        ({"failed_step": "charge-*"}, "declined"),
        ({"failed_step": "-"}, "crashed"),
        ({"step": "charge"}, "retrying"),
        ({"step": "notify", "time": "step", "last": "1h", "min_step_duration": "40ms"}, "slept"),
        ({"step": "notify", "time": "step", "last": "1m"}, ""),
        ({"min_step_duration": "20ms"}, "slept"),
        ({"sort": "slowest"}, "slept crashed declined quick retrying"),
        ({"sort": "oldest", "status": "failed"}, "declined crashed"),
    ],
)
@pytest.mark.parametrize("few", [0, 100], ids=["walking", "listing"])
def test_filters_and_orders(client, named, monkeypatch, query, names, few):
    monkeypatch.setattr("runs.search.steps.FEW", few)
    assert " ".join(named[run_id] for run_id in every_page(client, **query)) == names


@pytest.mark.parametrize("last", ["20m", "3h", "all"])
def test_each_order_pages_through_the_same_runs_once(client, environment, last):
    RandomHistory(environment, seed=5).play(90)
    since = timezone.now() - timedelta(minutes=20 if last == "20m" else 180)
    query = {} if last == "all" else {"since": since.isoformat()}
    runs = [run for run in Run.objects.all() if last == "all" or run.ended_at is None or run.ended_at >= since]
    runs.sort(key=lambda run: (run.queued_at, run.id))
    assert every_page(client, **query, sort="oldest") == [run.id for run in runs]
    assert every_page(client, **query) == [run.id for run in reversed(runs)]
    timed = sorted((run for run in runs if run.duration_ms is not None), key=lambda run: (run.duration_ms, run.id))
    expected = [run for run in runs if run.duration_ms is None] + timed
    assert every_page(client, **query, sort="slowest") == [run.id for run in reversed(expected)]


def test_a_cursor_from_another_order_is_refused(client, named):
    cursor = client.get("/api/runs?limit=1&sort=slowest").json()["next"]
    assert "not a cursor" in client.get(f"/api/runs?cursor={cursor}").json()["error"]


def test_the_backlog_filter_lists_the_runs_that_the_figure_counts(client, engine):
    engine.register(function(concurrency=1))
    for ts in (None, None, None, 4_000_000_000_000):
        engine.send(ts=ts)
    (running,) = engine.claim()
    waiting = every_page(client, backlog="true")
    assert len(waiting) == client.get("/api/functions").json()["items"][0]["backlog"] == 2
    assert running.run_id not in waiting


def test_a_row_says_what_its_run_is_stopped_at(client, engine):
    engine.register(function(retries=1), function("child", on="never"))
    for _ in range(5):
        engine.send()
    calls = engine.claim()
    engine.answer(calls[0], [wait("approval", "order/approved", timeout="90m")])
    engine.answer(calls[1], [sleep("cool-off", "150m")])
    engine.answer(calls[2], [invoke("ship", "shop-child", timeout="200m")])
    engine.answer(calls[3], [errored("charge")], retry_after="150")
    engine.fail(*engine.answer(*engine.answer(calls[4], [errored("refund")]), [errored("refund")]))
    page = client.get("/env/dev/runs/?function=work").text
    details = re.findall(r'<td class="detail.*?</td>', page, re.DOTALL)
    assert [html.unescape(strip_tags(cell)).strip() for cell in reversed(details)] == [
        "For order/approved, times out in 1h",
        "cool-off wakes in 2h",
        "For shop-child, times out in 3h",
        "charge next try in 2m: declined",
        "Not replayed: refund ValueError: declined",
    ]
