import threading
from datetime import timedelta

import pytest
from datadog_api_client import Configuration
from django.db.models.functions import Now
from django.utils import timezone

from access.audit import Actor
from access.models import AuditEntry, Environment, Role
from insights.metrics import tasks
from insights.metrics.datadog.actions import save_export
from insights.metrics.datadog.forms import SITES
from insights.metrics.datadog.sending import Sender
from insights.metrics.models import DatadogExport, SentMinute
from runs.models import App, Function, Run
from runs.rollups.backlog import record_backlog
from runs.rollups.compaction import compact
from tests.insights.metrics.intake import KEY
from tests.support.access import logged_in
from tests.support.history import add_function, add_run, add_step
from tests.support.upstream import Upstream
from tests.support.waiting import wait_for
from ui.periods import MINUTE, floor_to

PAGE = "/env/dev/settings/metrics/"
FORM = {"site": "datadoghq.eu", "key": KEY, "prefix": "inngest"}


def begin(environment, minutes_ago=3, key=KEY, prefix="inngest"):
    """Sets up an export as if that had been done a while ago, and returns its first minute."""
    first = floor_to(timezone.now(), MINUTE) - minutes_ago * MINUTE
    save_export(Actor(environment, "Test"), "datadoghq.com", prefix, key)
    DatadogExport.objects.filter(environment=environment).update(since=first, next_minute=first)
    return first


def run_in(minute, function, status="completed", duration_ms=100):
    return add_run(function, status, timezone.now() - minute - timedelta(seconds=1), duration_ms)


def finish():
    for thread in threading.enumerate():
        if isinstance(thread, Sender):
            thread.join()


def send():
    """As at the next minute's end, when any pause after an error is over."""
    DatadogExport.objects.update(leased_until=Now())
    for export in DatadogExport.objects.all():
        Sender(export, floor_to(timezone.now(), MINUTE)).run()


def point(metric, *tags, function="work", environment="dev"):
    return metric, frozenset([f"env:{environment}", "app:shop", f"function:{function}", *tags])


def test_a_minute_has_every_metric_and_equals_the_pages(environment, intake, client):
    first, work = begin(environment, prefix="acme.jobs"), add_function(environment)
    add_function(environment, "idle")
    add_function(environment, "gone", archived_at=timezone.now())
    run_in(first, add_function(Environment.objects.create(name="other")))
    for status, duration in [("completed", 100), ("completed", 200), ("completed", 300), ("failed", 400)]:
        add_step(run_in(first, work, status, duration), "charge", duration / 10)
    run_in(first, work, "cancelled", 500)
    for size in (7, 2):
        record_backlog(environment, [(first, {work.id: size})])
    send()
    durations = {"function": (300, 460, 496), "steps": (25, 37, 39.7)}
    assert intake.held(first) == {
        point("acme.jobs.function.runs", "status:completed"): 3,
        point("acme.jobs.function.runs", "status:failed"): 1,
        point("acme.jobs.function.runs", "status:cancelled"): 1,
        point("acme.jobs.function.failure_rate"): 25,
        point("acme.jobs.function.backlog"): 7,
        point("acme.jobs.function.backlog", function="idle"): 0,
        point("acme.jobs.steps.throughput"): 4,
        **{
            point(f"acme.jobs.{subject}.duration.{name}"): pytest.approx(value, rel=0.02)
            for subject, values in durations.items()
            for name, value in zip(("p50", "p90", "p99"), values, strict=True)
        },
    }
    assert intake.held(first + MINUTE) == {}
    that_minute = {"function": "work", "since": first.isoformat(), "until": (first + MINUTE).isoformat()}
    [shown] = client.get("/api/functions", that_minute).json()["items"]
    assert shown["failure_rate"] == 0.25
    assert intake.held(first)[point("acme.jobs.function.duration.p90")] == pytest.approx(shown["p90_ms"], abs=0.001)


def test_each_point_is_sent_once_however_many_workers_try(environment, intake):
    first, work = begin(environment, 6), add_function(environment)
    for minute in range(4):
        run_in(first + minute * MINUTE, work)
    for export in [DatadogExport.objects.get() for _ in range(4)]:  # each saw it free
        Sender(export, first + 4 * MINUTE).start()
    tasks.send_to_datadog()
    finish()
    compact()
    send()
    assert len(intake.received) == len(set(intake.received)) == 4 * 5


def test_what_commits_late_corrects_its_own_minute_and_nothing_else_is_repeated(environment, intake):
    first, work = begin(environment), add_function(environment)
    run = run_in(first, work)
    compact()
    send()
    before = len(intake.received)
    Run.objects.filter(id=run.id).update(status="failed")
    send()
    assert {(metric, tags): value for metric, tags, _, value in intake.received[before:]} == {
        point("inngest.function.runs", "status:completed"): 0,
        point("inngest.function.runs", "status:failed"): 1,
        point("inngest.function.failure_rate"): 100,
    }
    run_in(first, work, "failed")
    add_step(run, "slow", 50_000)
    compact()
    send()
    assert intake.held(first)[point("inngest.function.runs", "status:failed")] == 2
    assert intake.held(first)[point("inngest.steps.duration.p99")] == pytest.approx(50_000, rel=0.02)


def test_a_slow_step_is_sent_in_the_minute_in_which_it_ended(environment, intake):
    first, work = begin(environment), add_function(environment)
    run = run_in(first - 120 * MINUTE, work, "running")
    send()
    add_step(run, "export", 7_200_000, ended_at=first)
    send()
    assert intake.held(first)[point("inngest.steps.duration.p99")] == pytest.approx(7_200_000, rel=0.02)
    assert point("inngest.steps.throughput") not in intake.held(first)


def test_a_large_minute_is_split_and_goes_on_from_where_an_outage_stopped_it(environment, intake, client):
    first = begin(environment)
    app = App.objects.create(environment=environment, source="json", name="é" * 90)
    names = [f"{'é' * 90}{number}" for number in range(900)]
    Function.objects.bulk_create(Function(app=app, key=name, slug=name, name=name) for name in names)
    record_backlog(environment, [(first, {})])
    intake.before = lambda _: (503, b"<html>\xff") if intake.received else None
    send()
    assert 0 < len(intake.received) < 900
    assert DatadogExport.objects.get().next_minute == first
    assert "Last tried" in client.get(PAGE).text
    intake.before = lambda _: None
    send()
    assert len(intake.received) == len(intake.held(first)) == 900
    assert "Last tried" not in client.get(PAGE).text


def test_minutes_too_old_to_send_are_reported_and_the_rest_caught_up(environment, intake, client, caplog):
    first, work = begin(environment, 90), add_function(environment)
    assert "Check that a worker is running" in client.get(PAGE).text
    SentMinute.objects.create(export=DatadogExport.objects.get(), start=first)
    for minute in (10, 40, 80):
        run_in(first + minute * MINUTE, work)
    send()
    assert {at for _, _, at, _ in intake.received} == {(first + n * MINUTE).timestamp() for n in (40, 80)}
    export = DatadogExport.objects.get()
    assert (export.error, export.lost_since) == ("", first)
    assert export.lost_until == export.minutes.earliest("start").start
    assert "Datadog has a gap of 3" in client.get(PAGE).text
    assert "too old for Datadog" in caplog.text


def test_names_become_tags_that_datadog_keeps_apart_or_are_added_up(environment, intake):
    first = begin(environment)
    apart = ['say "hi"\n', "注文", "🔥", "🧊", "x" * 300 + "1", "x" * 300 + "2", "İ:"]
    for name in [*apart, "Send Mail", "send,  mail"]:
        run_in(first, add_function(environment, name))
    run_in(first, add_function(environment, "Send Mail", source="otlp"))
    send()
    counts = {key: value for key, value in intake.held(first).items() if key[0] == "inngest.function.runs"}
    assert counts.pop(point("inngest.function.runs", "status:completed", function="send_mail")) == 3
    assert list(counts.values()) == [1] * len(apart)
    assert point("inngest.function.runs", "status:completed", function="注文") in counts


def test_a_site_that_hangs_holds_up_no_task_and_no_other_environment(environment, intake):
    other, release = Environment.objects.create(name="other"), threading.Event()
    run_in(begin(environment, key="stuck"), add_function(environment))
    run_in(first := begin(other), add_function(other))
    intake.before = lambda request: request.headers["DD-API-KEY"] == "stuck" and not release.wait(30)
    try:
        tasks.send_to_datadog()
        wait_for(lambda: intake.held(first) and len(intake.requests) == 2)
        tasks.send_to_datadog()
    finally:
        release.set()
        finish()
    assert len(intake.requests) == 2
    assert point("inngest.function.failure_rate", environment="other") in intake.held(first)


def test_a_wrong_key_is_shown_and_the_right_one_sends_what_waited(environment, intake, client, caplog):
    first = begin(environment, key="mistyped-secret")
    run_in(first, add_function(environment))
    send()
    tasks.send_to_datadog()  # too soon to try again
    finish()
    assert len(intake.requests) == 1
    assert "refused the API key (403)" in client.get(PAGE).text
    client.post(f"{PAGE}datadog/", FORM | {"key": f" {KEY}\n"})
    tasks.send_to_datadog()
    finish()
    assert intake.held(first)
    stored = [*DatadogExport.objects.values(), *AuditEntry.objects.values()]
    everything = f"{client.get(PAGE).text} {caplog.text} {stored}"
    assert KEY not in everything
    assert "mistyped-secret" not in everything


def test_a_complaint_about_an_accepted_request_is_shown_and_holds_back_no_later_minute(environment, intake):
    first, work = begin(environment), add_function(environment)
    run_in(first, work)
    run_in(first + MINUTE, work)
    intake.before = lambda _: len(intake.requests) == 1 and (202, {"errors": ["One was odd"]})
    send()
    assert intake.held(first + MINUTE)
    assert "did not take every point: One was odd" in DatadogExport.objects.get().error


def test_the_test_button_says_what_went_wrong_and_the_key_goes_nowhere_else(
    environment, intake, client, settings, monkeypatch
):
    def press(**fields):
        return client.post(f"{PAGE}datadog/", FORM | fields | {"test": "yes"}, follow=True).text

    assert "Datadog accepted a point" in press()
    assert [found[:2] for found in intake.received] == [("inngest.export.test", {"env:dev"})]
    with Upstream(lambda _: (202, {})) as elsewhere:
        for answer, words in [
            ((400, {"errors": [f"No\0 <b>{KEY}\ud83d"]}), "answered 400: No  &lt;b&gt;[key]"),
            ((429, b""), "answered 429: Too Many Requests"),
            ((200, b"<html>"), "not as Datadog does"),
            ((307, b"", {"Location": elsewhere.url}), "answered 307"),
        ]:
            intake.before = lambda _, answer=answer: answer
            assert words in press(key="")
        assert elsewhere.requests == []

        settings.DATADOG_URL = intake.url.replace("http:", "https:")
        monkeypatch.setenv("https_proxy", elsewhere.url.replace("//", "//user:hidden@"))
        monkeypatch.setenv("no_proxy", "")
        through_proxy = press(key="")
        assert "Tunnel connection failed: 501" in through_proxy
        assert "hidden@" not in through_proxy
    settings.DATADOG_URL = elsewhere.url
    assert "Connection refused" in press(key="")
    settings.SECRET_KEY = "another"
    assert "Enter it again" in press(key="")
    assert AuditEntry.objects.count() == 1


def test_bad_settings_are_refused_and_only_an_admin_changes_them(environment, intake, client, settings):
    assert "required" in client.post(f"{PAGE}datadog/", FORM | {"key": ""}).text
    client.post(f"{PAGE}datadog/", FORM | {"prefix": "acme."})
    for fields, words in [
        ({"site": intake.url}, "not one of the available choices"),
        ({"site": "datadoghq.com", "key": ""}, "Enter the key for the new site"),
        ({"key": "two\r\nlines"}, "no spaces"),
        ({"prefix": "9 lives"}, "Begin with a letter"),
        ({"prefix": "p" * 101}, "at most 100"),
    ]:
        response = client.post(f"{PAGE}datadog/", FORM | fields | {"test": "yes"})
        assert (response.status_code, words in response.text, KEY in response.text) == (400, True, False)
    assert intake.requests == []

    operator = logged_in(settings, environment, Role.OPERATOR)
    assert "Only an admin" in operator.get(PAGE).text
    assert {operator.post(PAGE + path, FORM).status_code for path in ("datadog/", "datadog/remove/")} == {403}
    assert list(DatadogExport.objects.values_list("site", "prefix")) == [("datadoghq.eu", "acme")]
    logged_in(settings, environment, Role.ADMIN).post(f"{PAGE}datadog/remove/")
    assert not DatadogExport.objects.exists()
    assert AuditEntry.objects.get(verb="remove export").actor == "admin"


def test_the_sites_are_those_that_the_client_knows():
    assert set(SITES) == set(Configuration().get_host_settings()[0]["variables"]["site"]["enum_values"])
