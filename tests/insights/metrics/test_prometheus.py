import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import pytest
from django.db import connection, transaction
from django.db.models.functions import Now
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from access.audit import Actor
from access.models import Environment, Role
from console.celery import app as task_app
from engine.models import Job
from events.models import InboxItem
from insights.metrics.datadog.actions import save_export
from insights.metrics.datadog.points import points_of
from insights.metrics.figures import FigureReader
from runs.models import Attempt, Function, Heartbeat, Rollup, Run, Sync, Total
from runs.rollups.compaction import compact
from runs.rollups.reading import totals_of_all_time, window_for
from sources.temporal.namespaces.actions import Settings, add_namespace
from sources.temporal.namespaces.standing import note_failure
from sources.traces.sql import sql as traces_sql
from tests.support.access import with_token
from tests.support.engine import function
from tests.support.history import RandomHistory, add_function, add_run, add_step
from tests.support.upstream import Upstream
from ui.filters import TimeRange

JUST_NOW = timedelta(minutes=1)


def scrape(client):
    """By name and label values. Those are in the order of the labels' names: app, environment, function, the rest."""
    response = client.get("/metrics")
    assert response.status_code == 200
    samples = [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]
    found = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert len(found) == len(samples)
    return found


def counters(client):
    return {key: value for key, value in scrape(client).items() if key[0].endswith("_total")}


def test_the_figures_are_those_of_the_pages(environment, client):
    work, names = add_function(environment), ("shop", "dev", "work")
    add_run(work, "failed", timedelta(days=200))
    compact()
    for status, duration in [("completed", 100), ("completed", 200), ("completed", 300), ("failed", 400)]:
        add_step(add_run(work, status, JUST_NOW, duration), "charge", duration / 10)
    found = scrape(client)
    [shown] = client.get("/api/functions?last=5m").json()["items"]
    ended = [found["inngest_function_runs_total", *names, status] for status in ("completed", "failed", "cancelled")]
    assert ended == [3, 2, 0]
    assert found["inngest_steps_total", *names] == 4
    assert found["inngest_function_failure_ratio", *names] == shown["failure_rate"] == 0.25
    assert found["inngest_function_duration_seconds", *names, "0.9"] == pytest.approx(shown["p90_ms"] / 1000, abs=1e-6)
    assert found["inngest_steps_duration_seconds", *names, "0.5"] == pytest.approx(0.025, rel=0.02)


@pytest.mark.parametrize("seconds", [58, 58.6, 60, 200, 600, 7200])
def test_a_step_is_in_the_quantiles_once_however_long_it_took(environment, client, seconds):
    names, ago = ("shop", "dev", "work"), timedelta(seconds=seconds + 1)
    run = add_run(add_function(environment), ago=ago, duration_ms=seconds * 1000)
    add_step(run, "quick", 0, started_at=run.ended_at), add_step(run, "slow", None, "running")
    run.attempts.filter(name="slow").update(duration_ms=run.duration_ms, ended_at=run.ended_at)
    found = scrape(client)
    assert found["inngest_steps_duration_seconds", *names, "0.5"] == pytest.approx(seconds / 2, rel=0.02)
    assert found["inngest_function_duration_seconds", *names, "0.5"] == pytest.approx(seconds, rel=0.02)
    compact()
    run.attempts.filter(name="slow").update(latest=False)
    assert scrape(client)["inngest_steps_duration_seconds", *names, "0.99"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_counters_never_go_backwards_and_are_the_highest_true_totals(environment, client, seed):
    history, pick = RandomHistory(environment, seed), random.Random(seed).choice
    forgotten, highest = Counter(), Counter()  # by function and status: deleted rows, and what has been true

    def kept():
        ended = Run.objects.filter(ended_at__isnull=False).values_list("function", "status")
        steps = Attempt.objects.filter(latest=True, started_at__isnull=False).values_list("function", flat=True)
        return Counter(ended) + Counter((owner, "steps") for owner in steps)

    def delete(runs):
        before = kept()
        history.runs = [run for run in history.runs if run not in runs]
        Attempt.objects.filter(run__in=runs).delete()
        Run.objects.filter(id__in=[run.id for run in runs]).delete()
        forgotten.update(before - kept())

    def expire():
        delete([pick(history.runs)])

    def retract():
        with transaction.atomic():
            traces_sql.run("retract", run_ids=[history.runs.pop().id], event_ids=[])

    def flip():
        Run.objects.filter(id=pick(history.runs).id, ended_at__isnull=False).update(
            status=pick(["failed", "completed"])
        )

    def move():
        Run.objects.filter(id=pick(history.runs).id).update(function=pick(history.functions))

    def archive():
        Function.objects.filter(id=pick(history.functions).id).update(archived_at=pick([None, timezone.now()]))

    def replace_function():
        old = history.functions.pop(0)
        delete(list(Run.objects.filter(function=old)))
        Function.objects.filter(id=old.id).delete()
        history.functions.append(add_function(environment, old.key, old.app.name))

    def forget_rollups():
        Rollup.objects.all().delete()

    names, last, was_ahead = {}, {}, False
    moves = [expire, retract, retract, flip, flip, move, archive, replace_function, forget_rollups, compact]
    for _ in range(25):
        history.play(1)
        for _ in range(2):
            if history.runs:
                pick(moves)()
        true = kept() + forgotten
        assert +Counter(totals_of_all_time(environment)) == true
        living = {one.id: (one.app.name, "dev", one.key) for one in history.functions}
        names |= living
        highest |= Counter({key: count for key, count in true.items() if key[0] in living})
        was_ahead |= bool(highest - true)
        expected = Counter()
        for (owner, name), count in highest.items():
            key = ("inngest_steps_total", *names[owner])
            expected[key if name == "steps" else ("inngest_function_runs_total", *names[owner], name)] += count

        now = counters(client)
        assert [key for key in last if now.get(key, -1) < last[key]] == []
        assert +Counter(now) == expected
        last = now
    assert was_ahead


def test_an_upgrade_starts_the_totals_from_the_history(environment):
    RandomHistory(environment, seed=1).play(10)
    compact()
    totals = +Counter(totals_of_all_time(environment))
    Total.objects.all().delete()
    with connection.cursor() as cursor:
        cursor.execute(import_module("runs.migrations.0005_totals").ADD_UP_HISTORY)
    assert totals_of_all_time(environment) == totals != {}


def test_scrapes_at_once_agree_on_what_has_been_shown(environment):
    work, shown = add_function(environment), [0]
    key = ("inngest_function_runs_total", "shop", "dev", "work", "completed")

    def take_turns(_):
        try:
            for _ in range(4):
                run = add_run(work)
                before = max(shown)
                shown.append(value := counters(Client())[key])
                assert value >= max(before, 1)
                Run.objects.filter(id=run.id).update(status="failed")
                compact()
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(take_turns, range(3)))
    assert counters(Client())[key] == max(shown)


def test_names_stay_text_and_namesakes_are_one_series(environment, client):
    odd = ['say "hi"', "two\nlines\r", "back\\n\\", '"} 1\nforged{a="', "注文 🔥\u2028", "x" * 2000]
    for name in odd:
        add_run(add_function(environment, name, app=name[:50]), ago=JUST_NOW)
    add_run(add_function(environment, odd[0], app=odd[0], source="otlp"), ago=JUST_NOW)
    found = counters(client)
    counts = [found["inngest_function_runs_total", name[:50], "dev", name, "completed"] for name in odd]
    assert counts == [2, 1, 1, 1, 1, 1]


def test_outside_dev_a_token_is_needed_and_shows_its_own_environment(environment, client, settings):
    other = Environment.objects.create(name="staging")
    add_run(add_function(environment, "private"), ago=JUST_NOW)
    Sync.objects.create(environment=environment, url="http://app", error="Down")
    scrape(client)
    add_function(other)
    viewer = with_token(settings, other, Role.VIEWER)
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    found = scrape(viewer)
    assert not {"dev", "private"} & {label for key in found for label in key}
    assert found["inngest_steps_total", "shop", "staging", "work"] == 0
    assert found["stepwell_failing_syncs", "staging"] == found["stepwell_uncompacted_deltas", "staging"] == 0


def test_health_shows_where_work_is_stuck(engine, client):
    engine.register(function())
    found = scrape(client)
    assert found["stepwell_inbox_age_seconds", "dev"] == found["stepwell_due_job_age_seconds", "dev"] == 0
    engine.send("go")
    engine.route()
    engine.send("go")
    engine.send("go")
    InboxItem.objects.update(received_at=Now() - timedelta(hours=1))
    Job.objects.update(due_at=Now() - timedelta(hours=2))
    Sync.objects.create(environment=engine.environment, url="http://app", error="Down")
    note_failure(add_namespace(Actor(engine.environment, "Test"), Settings("127.0.0.1:1", "default")), "Down")
    Heartbeat.beat("worker")
    found = scrape(client)
    assert [value for key, value in found.items() if key[0] == "inngest_function_backlog"] == [1]
    assert found["stepwell_inbox_items", "dev"] == 2
    assert found["stepwell_inbox_age_seconds", "dev"] // 3600 == 1
    assert found["stepwell_due_job_age_seconds", "dev"] // 3600 == 2
    assert found["stepwell_failing_syncs", "dev"] == 2
    assert found["stepwell_uncompacted_deltas", "dev"] > 0
    assert found["stepwell_database_size_bytes",] > 1e6
    assert [found["stepwell_role_up", role] for role in ("web", "engine", "worker")] == [1, 0, 1]


def test_the_brokers_queue_is_counted_and_a_dead_broker_fails_no_scrape(environment, client, settings, monkeypatch):
    settings.BROKER_URL = ""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pgmq.create('celery'), pgmq.send('celery', '{}'::jsonb)")
        assert scrape(client)["stepwell_broker_tasks",] == 1
        transaction.set_rollback(True)
    settings.BROKER_URL = "memory://"
    assert scrape(client)["stepwell_broker_up",] == 1
    with Upstream(None) as gone:
        monkeypatch.setitem(task_app.conf, "broker_read_url", gone.url.replace("http", "redis"))
    found = scrape(client)
    assert (found["stepwell_broker_up",], ("stepwell_broker_tasks",) in found) == (0, False)


def test_the_manual_lists_exactly_the_metrics_that_there_are(environment, client):
    add_step(add_run(add_function(environment), ago=JUST_NOW), "charge")
    save_export(Actor(environment, "Test"), "datadoghq.com", "inngest", "key")
    found = FigureReader(environment).read(window_for(environment, TimeRange(None, None)), {})
    exported = {f"inngest.{key.split()[0]}" for key in points_of("dev", found)} | {key[0] for key in scrape(client)}
    manual = (Path(__file__).parents[3] / "docs" / "metrics.md").read_text()
    tables = "\n".join(line for line in manual.splitlines() if line.startswith("|"))
    assert set(re.findall(r"`((?:inngest|stepwell)[._][\w.]+)`", tables)) == exported
