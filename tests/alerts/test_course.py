"""When an alert fires and resolves, and who hears of it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

from django.db import connection

from access.audit import Actor
from insights.alerts import actions, tasks
from insights.alerts.models import Alert, Rule
from insights.alerts.rules.evaluation import evaluate
from runs.rollups.compaction import compact
from tests.support.failures import listed
from tests.support.history import add_function

FIVE_MINUTES = timedelta(minutes=5)


def test_it_fires_once_links_to_what_it_counted_and_resolves(watch, pay, client):
    watch.channel(), watch.rule(window=FIVE_MINUTES)
    watch.runs(pay, failed=50, ago=timedelta(minutes=6))
    watch.runs(pay, failed=1, completed=18, ago=timedelta(minutes=2))
    assert watch.after() == "no_data"
    watch.runs(pay, completed=1)
    assert watch.after() == "ok"  # 5% is not over 5%
    compact()
    watch.runs(pay, failed=4)
    watch.runs(pay, failed=7, ago=timedelta(seconds=-5))
    assert watch.after() == "firing"
    alert = Alert.objects.get()
    assert alert.sentence == "shop / pay: 20.8% of runs failed in 5m (5 of 24)."
    assert len(listed(client, alert.href.partition("?")[2])) == 5
    assert watch.after(seconds=10) == "firing"
    assert [message["evidence_url"] for message in watch.news()] == [f"http://127.0.0.1:8288{alert.href}"]

    watch.runs(pay, completed=1000)
    assert (watch.after(), watch.after(minutes=4), watch.after(minutes=1)) == ("firing", "firing", "ok")
    assert watch.headings() == ["Resolved"]
    assert Alert.objects.get().ending == "Now: shop / pay: 1.1% of runs failed in 5m (11 of 1,012)."


def test_a_figure_that_hovers_at_its_threshold_makes_one_alert(watch, pay):
    watch.channel(), watch.rule(threshold=0.5, window=timedelta(minutes=1))
    for failed in (11, 9, 9, 11, 9, 9, 9):
        watch.runs(pay, failed, 20 - failed)
        assert watch.after() == "firing"
        watch.now += timedelta(minutes=10)
    watch.runs(pay, 9, 11)
    assert watch.after() == "ok"
    assert watch.headings() == ["Firing", "Resolved"]


def test_silence_is_not_recovery(watch, pay):
    watch.rule(), watch.rule("p99", threshold=50)
    watch.runs(pay, failed=20)
    assert watch.after() == "firing firing"
    assert (watch.after(hours=1), watch.after(hours=1)) == ("firing firing", "firing firing")
    watch.runs(pay, failed=1, active_ms=1)
    assert (watch.after(), watch.after(hours=1)) == ("firing firing", "firing firing")
    watch.runs(pay, completed=1, active_ms=1)
    assert (watch.after(), watch.after(hours=1)) == ("firing firing", "no_data no_data")


def test_a_wide_rule_misses_no_function_and_sends_few_messages(watch, environment, pay):
    others = [add_function(environment, f"job-{number}") for number in range(30)]
    watch.channel(), watch.rule()
    watch.runs(others[0], completed=1000)
    watch.runs(pay, failed=20)
    watch.after()
    assert [message["text"] for message in watch.news()] == ["shop / pay: 100% of runs failed in 15m (20 of 20)."]
    for function in others[1:]:
        watch.runs(function, failed=20)
    watch.after(minutes=1)
    assert watch.news() == []
    watch.after(minutes=5), watch.after(minutes=5)
    (spread,) = watch.news()
    assert spread["title"] == "Also firing in dev: Failure rate over 5%"
    assert spread["text"].endswith("And 24 more.")
    assert len(Alert.objects.get().causes) == 30


def test_functions_with_too_few_runs_each_are_judged_together(watch, environment, client):
    for number in range(4):
        watch.runs(add_function(environment, f"job-{number}"), failed=5)
    watch.runs(add_function(environment, "other", "depot"), failed=5)
    watch.rule(app="shop"), watch.rule(app="depot"), watch.rule(function="job-1")
    assert watch.after() == "firing no_data no_data"
    alert = Alert.objects.get()
    assert alert.sentence == "shop: 100% of runs failed in 15m (20 of 20)."
    assert len(listed(client, alert.href.partition("?")[2])) == 20


def test_workers_that_evaluate_at_once_raise_one_alert(watch, environment, pay):
    watch.channel(), watch.rule()
    watch.runs(pay, failed=20)

    def work(_):
        with closing(connection):
            return evaluate(environment, Rule.objects.all(), watch.now)

    with ThreadPoolExecutor(6) as workers:
        assert all(workers.map(work, range(6)))
    assert (Alert.objects.count(), watch.headings()) == (1, ["Firing"])


def test_a_mute_holds_messages_until_it_ends_but_never_a_resolve(watch, environment, pay):
    actor, _, rule = Actor(environment, "someone"), watch.channel(), watch.rule()
    actions.mute(actor, rule.id, watch.now + FIVE_MINUTES)
    watch.runs(pay, failed=20)
    assert (watch.after(), watch.news()) == ("firing", [])
    watch.after(minutes=5), watch.after(minutes=1)
    assert watch.headings() == ["Firing"]

    actions.mute(actor, rule.id, watch.now + FIVE_MINUTES)
    watch.after(minutes=1), watch.after(minutes=5), watch.after(minutes=1)
    assert watch.headings() == ["Still firing"]

    actions.mute(actor, rule.id, watch.now + timedelta(days=1))
    watch.after(hours=1), watch.runs(pay, completed=20), watch.after(), watch.after(minutes=5)
    assert watch.headings() == ["Resolved"]
    watch.runs(pay, failed=20), watch.after(), watch.after(hours=1), watch.runs(pay, completed=20), watch.after()
    assert (watch.after(minutes=5), watch.news(), Alert.objects.count()) == ("ok", [], 2)


def test_each_chosen_channel_hears_once_and_hears_the_end(watch, environment, pay):
    first, everyone = watch.channel("first"), watch.rule()
    watch.rule(threshold=1, channel_ids=[first.id])
    watch.runs(pay, failed=20), watch.after()
    late = watch.channel("late")
    watch.after(), watch.after()
    assert (first.deliveries.count(), late.deliveries.count()) == (2, 1)
    actions.delete_rule(Actor(environment, "someone"), everyone.id)
    assert [one.message["status"] for one in late.deliveries.all()] == ["firing", "resolved"]


def test_history_is_bounded(watch, environment, pay, monkeypatch):
    watch.rule(), watch.runs(pay, failed=20), watch.after()
    for hours in (1, 2, 3):
        moment = watch.now + timedelta(hours=hours)
        environment.alerts.create(title=str(hours), fired_at=moment, resolved_at=moment)
    monkeypatch.setattr(tasks, "ALERTS_KEPT", 2)
    tasks.forget_old_alerts()
    assert sorted(Alert.objects.values_list("title", flat=True)) == ["2", "3", "Failure rate over 5%"]
