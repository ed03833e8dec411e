import threading
from types import SimpleNamespace

import pytest
from django.db import connection, transaction

from access.audit import Actor
from access.models import AuditEntry, Environment
from engine.why.delivery import deliver_early_event
from events.actions import send_events
from events.parsing import parse_events
from runs.control import Refused
from runs.models import Attempt, Run
from tests.support.engine import function
from tests.support.waiting import wait_for
from tests.why.test_still_waiting import after_a_step, begin_wait

PAYLOAD = '{"z":9007199254740993,"order":42,"odd":"\\u0000"}'


def send_paid(environment):
    body = f'{{"name":"order/paid","data":{PAYLOAD}}}'.encode()
    return send_events(parse_events(body, environment.id, "event_api"))[0]


@pytest.fixture
def missed(engine, client):
    """Two runs that both missed one event."""
    engine.register(
        function(), function("listener", on="order/paid", triggers=[{"event": "order/paid", "expression": "false"}])
    )
    for n in range(2):
        engine.send(data={"order": 42, "n": n})
    calls = engine.claim()
    event_id = send_paid(engine.environment)
    run_id, other_id = [begin_wait(engine, after_a_step(engine, call)) for call in calls]

    def deliver(**changes):
        body = {"step_id": "payment", "event_id": event_id, **changes}
        return client.post(f"/api/runs/{run_id}/deliver", body, "application/json")

    return SimpleNamespace(run_id=run_id, other_id=other_id, event_id=event_id, deliver=deliver)


def test_only_that_wait_gets_the_original_event_once_and_it_is_audited(engine, client, missed):
    assert missed.deliver(reason="It was paid.").status_code == 200
    assert missed.deliver().status_code == 409
    engine.send("order/paid", {"order": 41})
    (call,) = engine.claim()
    assert call.run_id == missed.run_id
    assert f'"data":{PAYLOAD},"id":"{missed.event_id}"'.encode() in call.body
    assert Run.objects.get(id=missed.other_id).status == "waiting"
    entry = AuditEntry.objects.get()
    assert (entry.reason, entry.links) == ("It was paid.", [["run", missed.run_id], ["event", missed.event_id]])
    again = client.post(f"/env/dev/runs/{missed.run_id}/deliver/", {"step_id": "payment", "event_id": missed.event_id})
    assert (again.status_code, "nothing was delivered" in again.text) == (409, True)


def test_what_the_wait_would_not_have_taken_is_refused(engine, client, missed):
    wrong = [engine.send("order/paid", {"order": 41}), Run.objects.get(id=missed.run_id).event_id]
    assert [missed.deliver(event_id=event_id).status_code for event_id in wrong] == [409, 409]
    assert missed.deliver(event_id=send_paid(Environment.objects.create(name="other"))).status_code == 404
    assert [missed.deliver(step_id=key).status_code for key in ("step-0", "\0", "")] == [409, 409, 400]
    assert client.post(f"/env/dev/runs/{missed.run_id}/deliver/").status_code == 400
    engine.pass_time(hours=2)
    assert "timed out" in missed.deliver().text
    assert not AuditEntry.objects.exists()


@pytest.mark.parametrize("rival", ["match", "cancel", "delivered first"])
def test_of_a_delivery_and_a_rival_only_the_first_counts(engine, client, missed, rival):
    def deliver():
        deliver_early_event(Actor(engine.environment, "Ada"), missed.run_id, "payment", missed.event_id)

    def come_second():
        try:
            engine.route() if rival == "delivered first" else deliver()
        except Refused as refusal:
            refusals.append(refusal)
        finally:
            connection.close()

    def is_blocked():
        with connection.cursor() as cursor:
            cursor.execute("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
            return cursor.fetchone()[0]

    real_id, refusals, second = send_paid(engine.environment), [], threading.Thread(target=come_second)
    with transaction.atomic():
        first = {"match": engine.route, "cancel": lambda: client.post(f"/api/runs/{missed.run_id}/cancel")}
        first.get(rival, deliver)()
        second.start()
        wait_for(is_blocked)
    second.join()
    calls = [call for call in engine.claim() if call.run_id == missed.run_id]
    resumed_by = Attempt.objects.get(run=missed.run_id, step_key="payment").event_id
    assert (resumed_by, len(calls), len(refusals)) == {
        "match": (real_id, 1, 1),
        "cancel": (None, 0, 1),
        "delivered first": (missed.event_id, 1, 0),
    }[rival]
