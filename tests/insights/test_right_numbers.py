"""Whatever has happened to the tables, each figure equals plain SQL over them, and the list that it links to."""

import random
from collections import Counter
from datetime import datetime, timedelta
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from django.http import QueryDict
from django.utils import timezone

from access.models import Environment
from runs.actions.many import cancel_runs
from runs.filters import RunFilter
from runs.models import Measure, Run
from runs.rollups.compaction import compact
from runs.rollups.reading import Tally
from tests.support.engine import errored, function, planned, ran, sleep
from tests.support.history import RandomHistory

ZONES = ["UTC", "Europe/Berlin", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati", "Australia/Lord_Howe"]
RUNS = "runs_run t JOIN runs_function f ON f.id = t.function_id JOIN runs_app a ON a.id = f.app_id"
STEPS = f"{RUNS.replace('runs_run', 'runs_attempt')} AND t.latest"


class Tables:
    """Plain SQL, which knows nothing of the rollups."""

    def __init__(self, environment, **scope):
        self.scope = {"environment": environment.id, "app": None, "function": None, **scope}

    def ask(self, what, table, time, since, until, condition="true", **values):
        with connection.cursor() as cursor:
            cursor.execute(
                f"""SELECT {what} FROM {table} WHERE t.environment_id = %(environment)s AND {condition}
                AND a.name = coalesce(%(app)s, a.name) AND f.key = coalesce(%(function)s, f.key)
                AND t.{time} >= coalesce(%(since)s::timestamptz, '-infinity')
                AND t.{time} < coalesce(%(until)s::timestamptz, 'infinity')""",
                self.scope | {"since": since, "until": until} | values,
            )
            return cursor.fetchone()[0]

    def count(self, *where, **values):
        return self.ask("count(*)", *where, **values)

    def percentile(self, name, column, *where, **values):
        return self.ask(f"percentile_cont(0.{name[1:]}) WITHIN GROUP (ORDER BY t.{column})", *where, **values)


def range_of(href):
    query = parse_qs(urlsplit(href).query)
    return [datetime.fromisoformat(query[name][0]) if name in query else None for name in ("since", "until")]


def listed(environment, href):
    """Every page of the list that a link opens."""
    runs, cursor = [], ""
    while cursor is not None:
        page = RunFilter(QueryDict(urlsplit(href).query), environment, "24h").page(cursor, 25)
        runs, cursor = runs + page.items, page.next
    return runs


def close_to(exact):
    return None if exact is None else pytest.approx(exact, rel=0.02, abs=1e-9)


def check_dashboard(client, environment, url, query, **scope):
    context = client.get(url, query).context
    tables, window, headline = Tables(environment, **scope), context["axis"].window, context["headline"]
    charts = {name: chart for name, chart, _ in context["cards"]}
    whole = (window.since, window.until)

    def ended(status, **values):
        return tables.count(RUNS, "ended_at", *whole, "t.status = %(status)s", status=status, **values)

    def size(href):
        return len(listed(environment, href))

    assert headline.volume == tables.count(RUNS, "started_at", *whole) == size(headline.links["volume"])
    before = size(headline.links["before"])
    assert before == tables.count(RUNS, "started_at", *range_of(headline.links["before"]))
    assert headline.change == (headline.volume / before - 1 if before else None)
    failed, completed = ended("failed"), ended("completed")
    assert headline.failed == failed == size(headline.links["failed"])
    assert headline.failure_rate == (failed / (failed + completed) if failed + completed else None)
    assert headline.retrying == tables.count(RUNS, "queued_at", None, None, "t.status = 'retrying'")
    assert headline.retrying == size(headline.links["retrying"])
    assert headline.p90_ms == close_to(tables.percentile("p90", "active_ms", RUNS, "ended_at", *whole))
    assert headline.p90_ms is None or size(headline.links["p90"])

    slices = {one.colour: one for one in charts["status"].slices}
    for status in Run._meta.get_field("status").choices:
        condition = f"t.status = '{status[0]}' AND t.ended_at IS NULL"
        expected = ended(status[0]) + tables.count(RUNS, "queued_at", None, window.until, condition)
        assert (slices[status[0]].value if status[0] in slices else 0) == expected
    assert all(size(one.href) == one.value for one in slices.values())

    assert sum(rank.bars[0].value for rank in charts["failing"].ranks) == failed
    assert all(size(bar.href) == bar.value for rank in charts["failing"].ranks for bar in rank.bars)

    for name, table in (("started", RUNS), ("steps", STEPS)):
        chart = charts[name]
        assert sum(series.whole.value for series in chart.series) == tables.count(table, "started_at", *whole)
        for series in chart.series:
            assert sum(series.values) == series.whole.value
            for value, href in zip(series.values, series.hrefs, strict=True):
                if value:
                    asked = parse_qs(urlsplit(href).query)
                    condition = "t.status = ANY(%(statuses)s)" if "status" in asked else "true"
                    where = (table, "started_at", *range_of(href), condition)
                    own = {"app": asked["app"][0], "statuses": asked.get("status")}
                    assert value == tables.count(*where, **own)
                    runs = "count(DISTINCT t.run_id)" if name == "steps" else "count(*)"
                    assert size(href) == tables.ask(runs, *where, **own)

    for series in charts["durations"].series:
        name = series.whole.name
        assert series.whole.value == close_to(tables.percentile(name, "duration_ms", STEPS, "started_at", *whole))
        for value, href in zip(series.values, series.hrefs, strict=True):
            if value is not None or name == "p50":
                assert value == close_to(tables.percentile(name, "duration_ms", STEPS, "started_at", *range_of(href)))
            assert value is None or name != "p99" or size(href)
    measured = tables.ask(
        "count(DISTINCT (f.id, step_label(t.name)))", STEPS, "started_at", *whole, "t.duration_ms >= 0"
    )
    ranks = charts["step_durations"].ranks + charts["step_durations"].more_ranks
    assert len(ranks) == measured
    for rank in ranks:
        own = {name: values[0] for name, values in parse_qs(urlsplit(rank.href).query).items() if name in tables.scope}
        where = (STEPS, "started_at", *whole, "t.name LIKE %(step)s")
        own["step"] = rank.name.replace("*", "%")
        assert rank.extra.value == tables.count(*where, **own)
        assert size(rank.href) == tables.ask("count(DISTINCT t.run_id)", *where, **own)
        for bar in rank.bars:
            assert bar.value == close_to(tables.percentile(bar.name, "duration_ms", *where, **own))

    events = environment.events.filter(
        received_at__gte=window.since, received_at__lt=window.until or "9000-01-01T00:00Z"
    )
    assert Tally(environment, Measure.EVENTS, window).totals("name") == Counter(events.values_list("name", flat=True))
    return window


def check_functions(client, environment, query):
    answer = client.get("/api/functions", query).json()
    whole = (answer["since"], answer["until"])
    for item in answer["items"]:
        tables = Tables(environment, app=item["app_id"], function=item["function_id"])
        assert item["volume"] == tables.count(RUNS, "started_at", *whole)
        for status in ("failed", "completed"):
            assert item[status] == tables.count(RUNS, "ended_at", *whole, f"t.status = '{status}'")
        assert item["retrying"] == tables.count(RUNS, "queued_at", None, None, "t.status = 'retrying'")
        assert item["p90_ms"] == close_to(tables.percentile("p90", "active_ms", RUNS, "ended_at", *whole))


@pytest.mark.parametrize(("seed", "zone"), list(enumerate(ZONES)))
def test_through_retries_cancels_late_data_and_compaction(client, environment, monkeypatch, seed, zone):
    monkeypatch.setattr("runs.search.steps.FEW", seed % 2 * 1000)  # each way of finding a step's runs
    history, pick = RandomHistory(environment, seed), random.Random(seed)
    RandomHistory(Environment.objects.create(name="other"), seed).play(10)
    client.cookies["stepwell_zone"] = zone
    with connection.cursor() as cursor:  # a writer's zone must not matter either
        cursor.execute("SET TIME ZONE %s", [zone])
        history.play(70)
        cursor.execute("SET TIME ZONE 'UTC'")

    since = timezone.now() - timedelta(hours=pick.choice([3, 40, 300]) * pick.uniform(0.5, 1))
    until = since + (timezone.now() - since) * pick.uniform(0.3, 1)
    typed = {
        name: f"{at.astimezone(ZoneInfo(zone)):%Y-%m-%dT%H:%M:%S}" for name, at in (("since", since), ("until", until))
    }
    window = check_dashboard(client, environment, "/env/dev/", typed)
    assert since - window.width - timedelta(seconds=1) < window.since <= since
    assert until - timedelta(seconds=1) < window.until < until + window.width
    check_functions(client, environment, typed)

    preset = {"last": ["1h", "24h", "7d", "30d", "all", "90m"][seed]}
    check_dashboard(client, environment, "/env/dev/", preset)
    history.play(20)
    compact()
    mail = history.functions[1]
    check_dashboard(client, environment, f"/env/dev/functions/{mail.id}/", preset, app="shop", function="mail")
    scope = [{"app": "shop"}, {"function": "mail"}][seed % 2]
    check_dashboard(client, environment, "/env/dev/", {"last": "7d", **scope}, **scope)
    check_functions(client, environment, preset)


def test_for_what_the_engine_writes(client, engine):
    engine.register(function(retries=2))
    pick, calls = random.Random(7), []
    for turn in range(70):
        if not calls or turn % 6 == 0:
            engine.send()
            calls += engine.claim()
        call = calls.pop(pick.randrange(len(calls)))
        step = call.step_key or f"step-{turn}"
        replies = [[ran(step)], [ran(step)], [errored(step)]]
        if not call.step_key:
            replies += [[sleep(step, "1h")], [planned(f"{step}a"), planned(f"{step}b")], "complete", "fail", "cancel"]
        match pick.choice(replies):
            case "complete":
                calls += engine.complete(call)
            case "fail":
                engine.fail(call)
            case "cancel":
                cancel_runs(Run.objects.filter(id=call.run_id), "By the test.")
            case reply:
                calls += engine.answer(call, reply)
        if turn == 40:
            compact()
    assert {"completed", "failed", "cancelled", "sleeping"} <= set(Run.objects.values_list("status", flat=True))
    check_dashboard(client, engine.environment, "/env/dev/", {"last": "1h"})
    check_functions(client, engine.environment, {})
