"""The outbox, the settings page and the heartbeat."""

import json
import threading
from datetime import datetime, timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from access.audit import Actor
from access.models import AuditEntry
from insights.alerts import tasks
from insights.alerts.actions import delete_rule
from insights.alerts.models import Alert, Channel, Delivery, OutboundHeartbeat
from insights.alerts.rules import figures
from insights.alerts.sending.outbox import send_due, send_heartbeat
from runs.models import Heartbeat
from tests.support.upstream import Upstream
from tests.support.waiting import wait_for

pytestmark = pytest.mark.usefixtures("quick_courier")
SETTINGS = "/env/dev/settings/channels/"


def send():
    for thread in send_due():
        thread.join()


def fire_and_resolve(watch, function):
    rule = watch.rule()
    watch.runs(function, failed=20), watch.after()
    delete_rule(Actor(watch.environment, "someone"), rule.id)


def statuses(receiver):
    return [json.loads(request.body)["status"] for request in receiver.requests]


def test_a_failed_message_is_retried_later_and_keeps_its_place(watch, pay, client, caplog):
    answers = iter([503, 401, 200, 200])
    with Upstream(lambda request: (next(answers), request.path.encode())) as receiver:
        watch.channel(url=f"{receiver.url}/s3cret"), fire_and_resolve(watch, pay)
        for pause in (10, 20):
            send(), send()
            channel = Channel.objects.get()
            assert channel.due_at - channel.tried_at == timedelta(seconds=pause)
            page = client.get(SETTINGS).text
            Channel.objects.update(due_at=timezone.now())
        assert "It answered 401 Unauthorized." in page
        assert "2 messages waiting" in page
        send(), send()
    assert statuses(receiver) == ["firing", "firing", "firing", "resolved"]
    assert Channel.objects.get().error == ""
    sent = client.get(f"/api/alerts/{Alert.objects.get().id}").json()["deliveries"]
    assert [(one["channel"], one["state"], one["attempts"]) for one in sent] == [("ops", "sent", 3), ("ops", "sent", 1)]
    assert "401" in caplog.text
    assert "s3cret" not in page + caplog.text


def test_a_webhook_gets_facts_that_a_program_can_use(watch, pay):
    answers = iter([500, 200, 200])
    with Upstream(lambda _: (next(answers), b"")) as receiver:
        watch.channel(url=receiver.url), fire_and_resolve(watch, pay), send()
        Channel.objects.update(due_at=timezone.now()), send()
    firing, again, resolved = (json.loads(request.body) for request in receiver.requests)
    assert firing == again
    assert firing["message_id"] != resolved["message_id"]
    assert firing["rule"] == resolved["rule"]
    assert firing["rule"].items() >= {"kind": "failure_rate", "threshold": 0.05, "window": "15m"}.items()
    (cause,) = firing["causes"]
    assert cause.items() >= {"app": "shop", "function": "pay", "value": 1, "url": firing["evidence_url"]}.items()
    assert (datetime.fromisoformat(firing["fired_at"]), firing["resolved_at"]) == (watch.now, None)
    assert datetime.fromisoformat(resolved["resolved_at"]) == Alert.objects.get().resolved_at


def test_a_hanging_channel_delays_no_other_and_is_called_by_one_worker(watch, pay):
    released = threading.Event()
    with Upstream(lambda _: released.wait(30) and (200, b"")) as slow, Upstream(lambda _: (200, b"")) as quick:
        watch.channel("a slow one", slow.url), watch.channel("quick", quick.url), fire_and_resolve(watch, pay)
        threads = [thread for _ in range(3) for thread in send_due()]
        wait_for(lambda: len(quick.requests) == 2 and slow.requests)
        assert statuses(slow) == ["firing"]
        released.set()
        for thread in threads:
            thread.join()
    assert statuses(slow) == statuses(quick) == ["firing", "resolved"]


def test_a_dead_worker_s_lease_runs_out_and_only_old_news_is_abandoned(watch, pay):
    with Upstream(lambda _: (500, b"")) as receiver:
        watch.channel(url=receiver.url), fire_and_resolve(watch, pay), watch.rule(), watch.after()
        Alert.objects.exclude(resolved_at=None).update(resolved_at=timezone.now() - timedelta(days=2))
        Channel.objects.update(busy_until=timezone.now() + timedelta(minutes=1))
        assert send_due() == []
        Channel.objects.update(busy_until=timezone.now())
        send()
    assert list(Delivery.objects.values_list("state", flat=True)) == ["abandoned", "abandoned", "waiting"]


def test_a_channel_is_added_tested_and_mended_and_its_url_is_never_shown(environment, client, settings):
    with Upstream(lambda request: (200 if "right" in request.path else 403, b"")) as receiver:
        pages = [client.post(f"{SETTINGS}new/", {"name": "<b>ops", "url": f"{receiver.url}/s3cret"}) for _ in "12"]
        assert "Another channel has this name." in pages[1].text
        own = f"{SETTINGS}{Channel.objects.get().id}/"
        pages += [client.get(own), client.post(f"{own}test/", follow=True)]
        assert "The test of &lt;b&gt;ops failed. It answered 403 Forbidden." in pages[-1].text
        client.post(own, {"name": "ops", "url": f" {receiver.url}/right-s3cret\n"}), client.post(own, {"name": "team"})
        pages.append(client.post(f"{own}test/", follow=True))
        assert "team took the test message." in pages[-1].text
    stored = serializers.serialize("json", [*Channel.objects.all(), *AuditEntry.objects.all()])
    assert "s3cret" not in stored + "".join(page.text for page in pages)
    settings.SECRET_KEY = "another"
    assert "saved under another secret key" in client.post(f"{own}test/", follow=True).text
    assert "None yet" in client.post(f"{own}delete/", follow=True).text


def test_the_heartbeat_is_called_only_while_all_works(watch, client, monkeypatch):
    def calls_after_evaluating():
        tasks.evaluate_rules()
        while threads:
            threads.pop().join()
        return len(monitor.requests)

    threads = []
    monkeypatch.setattr(tasks, "send_heartbeat", lambda environment: threads.extend(send_heartbeat(environment)))
    with Upstream(lambda _: (200, b"")) as monitor:
        assert client.post(f"{SETTINGS}heartbeat/", {"url": "ftp://example.com"}).status_code == 400
        page = client.post(f"{SETTINGS}heartbeat/", {"url": f"{monitor.url}/s3cret"}, follow=True).text
        assert "no engine or worker is alive" in page
        assert "s3cret" not in page
        assert calls_after_evaluating() == 0
        Heartbeat.beat("engine")
        assert (calls_after_evaluating(), calls_after_evaluating()) == (1, 1)
        OutboundHeartbeat.objects.update(due_at=timezone.now())
        watch.rule("backlog"), monkeypatch.setattr(figures, "backlog_of", None)
        assert (calls_after_evaluating(), calls_after_evaluating()) == (1, 1)
