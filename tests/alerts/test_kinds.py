"""What each kind of rule measures, and what it does when it cannot."""

import json
from datetime import timedelta
from io import BytesIO

import pytest
from django.db import connection
from django.utils import timezone

from access.audit import Actor
from console.samples.seeding import Seeding
from engine.syncing.history import record_sync
from events.models import Event
from insights.alerts.actions import suggestions
from insights.alerts.attention import alert_diagnoses
from insights.alerts.models import Alert, Rule
from insights.alerts.rules import figures
from insights.alerts.rules.evaluation import evaluate
from runs.models import App, Function
from sources.files.importing import import_files
from tests.support.engine import function
from tests.support.failures import listed
from tests.support.history import add_function
from tests.support.spans import span


def runs_behind(client, alert):
    return len(listed(client, alert.href.partition("?")[2]))


def test_p99_is_of_active_time(watch, pay, client):
    watch.rule("p99")
    watch.runs(pay, completed=50, duration_ms=86_400_000)
    assert watch.after() == "ok"
    watch.runs(pay, completed=3, active_ms=45_000)
    assert watch.after() == "firing"
    assert Rule.objects.get().value == pytest.approx(45_000, rel=0.02)
    assert runs_behind(client, Alert.objects.get()) == 3


def test_runs_that_never_started_do_not_make_up_the_minimum_of_a_p99(watch, pay):
    watch.rule("p99")
    watch.runs(pay, completed=1, active_ms=45_000)
    watch.runs(pay, failed=20, active_ms=None)
    assert watch.after() == "no_data"


def test_backlog_is_due_work_with_no_slot(watch, engine, client):
    engine.register(function(concurrency=[{"limit": 1}]))
    watch.rule("backlog", threshold=2)
    assert watch.after() == "ok"
    for _ in range(4):
        engine.send()
    engine.claim()
    assert watch.after() == "firing"
    alert = Alert.objects.get()
    assert (alert.sentence, runs_behind(client, alert)) == ("shop / work: the backlog is 3.", 3)


def test_an_hourly_function_whose_every_run_fails_trips_the_suggested_rule(watch, environment, pay, client):
    def an_hour_later(**runs):
        watch.now += timedelta(hours=1)
        watch.runs(pay, **runs)
        return watch.after()

    watch.channel(), suggestions(environment)["all-failing"].save()
    watch.runs(pay, failed=5, ago=timedelta(days=1), is_sample=True)
    hours = [an_hour_later(**{status: 1}) for status in ("failed", "failed", "completed", "failed", "failed", "failed")]
    assert hours == ["no_data"] * 5 + ["firing"]
    alert = Alert.objects.get()
    assert (alert.sentence, runs_behind(client, alert)) == ("shop / pay: each of its last 3 runs failed.", 3)
    assert (an_hour_later(), an_hour_later(failed=1), an_hour_later(completed=1)) == ("firing",) * 3
    watch.after(minutes=5)
    assert watch.headings() == ["Firing", "Resolved"]


def test_runs_too_slow_to_fill_a_window_trip_a_p99_rule(watch, pay, client):
    watch.rule("p99")
    for earlier in range(10):
        watch.runs(pay, completed=1, active_ms=1_200_000, ago=timedelta(minutes=1 + 20 * earlier))
        assert watch.after() == ("firing" if earlier == 9 else "no_data")
    alert = Alert.objects.get()
    assert (alert.sentence, runs_behind(client, alert)) == ("shop / pay: each of its last 10 runs took over 30s.", 10)


def test_events_that_no_engine_routes_are_not_an_empty_backlog(watch, engine):
    engine.register(function())
    watch.rule("backlog", threshold=2), watch.rule("backlog", threshold=2, function="work")
    engine.send()
    assert (watch.after(), watch.after(minutes=2)) == ("ok ok", "error error")
    engine.send(), engine.send()
    assert watch.after() == "firing error"
    assert Alert.objects.get().sentence.startswith("The engine is down or behind: 3 events waited up to ")
    engine.route()
    assert watch.after() == "firing firing"


def test_only_a_group_never_seen_before_is_new(watch, pay, client):
    watch.rule("new_error")
    watch.runs(pay, failed=1, ago=timedelta(days=2), error_message="No order 4711")
    watch.runs(pay, failed=1, error_message="No order 9032")
    assert watch.after() == "ok"
    watch.runs(pay, failed=2, error_type="Declined", error_message="Card\nexpired", failed_step="charge")
    assert watch.after() == "firing"
    alert = Alert.objects.get()
    assert alert.sentence.startswith("shop / pay: failed in a new way at the step charge. Declined: Card")
    assert runs_behind(client, alert) == 2
    assert watch.after(minutes=62) == "ok"


def test_a_tick_is_missed_while_the_engine_is_down_and_after(watch, engine):
    engine.register(function(triggers=[{"cron": "* * * * *"}]))
    watch.rule("missed_cron")
    assert watch.after() == "ok"
    engine.pass_time(minutes=5)
    assert watch.after() == "firing"
    assert Alert.objects.get().sentence.endswith("because no engine is running.")
    engine.route()
    assert watch.after() == "firing"
    assert Rule.objects.get().sentence.startswith("work missed ")
    assert watch.after(minutes=63) == "ok"


def test_a_sync_stays_failed_until_its_app_syncs(watch, engine, environment):
    engine.register(function()), engine.register(function(app="depot"), app="depot")
    watch.rule("failed_sync"), watch.rule("failed_sync", app="depot")
    assert watch.after() == "ok ok"
    record_sync(environment, "http://127.0.0.1:1/shop", "Connection refused.")
    assert (watch.after(), watch.after(days=1)) == ("firing ok", "firing ok")
    assert Alert.objects.get().sentence == "shop cannot be synced. Connection refused."
    engine.register(function(), url="http://127.0.0.1:1/moved")
    assert (watch.after(), watch.after(minutes=5)) == ("firing ok", "ok ok")


def test_an_event_is_quiet_from_its_last_or_from_the_rule(watch, engine):
    engine.register(function())
    watch.rule("quiet_event", function="work"), watch.rule("quiet_event", event="never")
    engine.send()
    assert (watch.after(minutes=58), watch.after(minutes=4)) == ("ok no_data", "firing firing")
    Event.objects.update(received_at=watch.now)
    assert watch.after() == "ok firing"
    Event.objects.all().delete()  # as retention does
    assert watch.after() == "ok firing"


def test_runs_of_every_source_count_but_old_ones_do_not(watch, engine, environment, client):
    def arrive(number, moment):
        nanoseconds = str(int(moment.timestamp() * 10**9))
        trace = span(1, trace=number, error="no", startTimeUnixNano=nanoseconds, endTimeUnixNano=nanoseconds)
        started = {"workflowType": {"name": "Order"}, "originalExecutionRunId": f"{number:032x}", "workflowId": "o"}
        events = {"Started": started, "Failed": {"failure": {"message": "no"}}}
        history = [
            {"eventId": place, "eventTime": f"{moment:%FT%TZ}", "eventType": f"WorkflowExecution{kind}"}
            | {f"workflowExecution{kind}EventAttributes": attributes}
            for place, (kind, attributes) in enumerate(events.items(), 1)
        ]
        files = [
            ("file.json", BytesIO(json.dumps(one).encode()))
            for one in ({"resourceSpans": [trace]}, {"events": history})
        ]
        assert import_files(Actor(environment, "someone"), files).problems == []
        posted = {"id": str(number), "function": "backup", "status": "failed", "ended_at": moment.isoformat()}
        assert client.post("/api/runs", posted, "application/json").status_code == 200

    watch.rule(min_runs=1), watch.rule("new_error")
    arrive(1, watch.now - timedelta(days=3))
    assert watch.after() == "no_data ok"
    arrive(2, watch.now - timedelta(minutes=2))
    engine.fail(engine.start())
    assert watch.after(minutes=3) == "firing firing"
    failing = Function.objects.filter(id__in=Alert.objects.get(rule__kind="failure_rate").subjects)
    assert sorted(failing.values_list("app__source", flat=True)) == ["engine", "json", "otlp", "temporal"]


def test_sample_history_wakes_nobody(watch, environment, pay):
    Seeding(environment).add(30)
    sample = Function.objects.exclude(id=pay.id).first()
    environment.refresh_from_db()
    watch.now = environment.seeded_at
    watch.runs(sample, failed=30, active_ms=10**6, is_sample=True)
    for kind in ("failure_rate", "p99", "backlog", "new_error", "failed_sync"):
        watch.rule(kind)
    watch.runs(pay, failed=1, completed=19, ago=timedelta(days=2))
    watch.runs(pay, failed=1, completed=19)
    assert watch.after(seconds=5) == "ok ok ok ok ok"
    App.objects.update(url="http://127.0.0.1:1/served")
    watch.after()
    assert not Alert.objects.exists()
    watch.now += timedelta(minutes=2)
    watch.runs(sample, failed=30)
    assert watch.after().startswith("firing")


def test_a_rule_that_cannot_be_evaluated_says_so_and_keeps_its_alert(watch, environment, pay, monkeypatch, client):
    watch.rule(function="pay"), watch.rule("backlog"), watch.rule("missed_cron"), watch.rule("new_error")
    watch.runs(pay, failed=20)
    assert watch.after() == "firing ok error firing"
    Function.objects.update(archived_at=watch.now)
    monkeypatch.setattr(figures, "backlog_of", lambda _: connection.cursor().execute("SELECT 1 / 0"))
    assert not evaluate(environment, Rule.objects.all(), watch.now)
    rules = client.get("/api/alert-rules").json()["items"]
    assert [(rule["state"], rule["sentence"]) for rule in rules[:2]] == [
        ("error", "pay was removed by a sync."),
        ("error", "The database did not answer: division by zero"),
    ]
    assert (rules[3]["state"], Alert.objects.filter(resolved_at=None).count()) == ("firing", 2)
    assert [one.kind for one in alert_diagnoses(environment)] == ["alert", "alert", "alert_rules_broken"]


def test_a_namespace_whose_sync_fails_is_not_healthy(watch, environment, pay):
    order = add_function(environment, "Order", "default", "temporal")
    watch.rule("backlog", app="default"), watch.rule("backlog", app="shop"), watch.rule("failed_sync")
    assert watch.after() == "ok ok ok"
    environment.syncs.create(app=order.app, url="temporal://here/default", error="Temporal does not answer.")
    assert watch.after() == "error ok firing"


def test_a_rule_that_no_worker_evaluates_is_not_healthy(watch, environment, client):
    watch.rule("backlog")
    assert (watch.after(), alert_diagnoses(environment)) == ("ok", [])
    assert "Nothing is firing" in client.get("/env/dev/alerts/").text
    Rule.objects.update(evaluated_at=timezone.now() - timedelta(minutes=2))
    (rule,) = client.get("/api/alert-rules").json()["items"]
    assert (rule["state"], rule["value"]) == ("stale", None)
    page = client.get("/env/dev/alerts/").text
    assert "Nothing is firing" not in page
    assert alert_diagnoses(environment)[0].sentence in page


def test_more_rules_take_no_more_queries(watch, environment, client, django_assert_max_num_queries):
    for number in range(20):
        watch.runs(add_function(environment, f"job-{number}"), failed=20)
        for kind in ("failure_rate", "p99", "backlog", "new_error", "failed_sync"):
            watch.rule(kind, function=f"job-{number}")
    watch.channel()
    with django_assert_max_num_queries(17):
        assert watch.after().count("firing") == 40
    with django_assert_max_num_queries(12):
        first = client.get("/env/dev/alerts/").context["rule_page"]
    rest = client.get("/env/dev/alerts/", {"rules": first.next}).context["rule_page"]
    assert [rule.verdict == "firing" for rule in first.items + rest.items] == [True] * 40 + [False] * 60
