"""What the fault suite meets only by chance, staged exactly: a frozen engine, and a database that cannot write."""

import asyncio
import socket
import time
from contextlib import contextmanager
from datetime import timedelta

import httpx
import psutil
import psycopg
import pytest
from django.db import connection, transaction

from db import thread
from db.errors import TRANSIENT_ERRORS
from db.thread import DatabaseThread
from engine.dispatch.calls import Clients, make_call
from engine.dispatch.leases import LEASE
from engine.http import open_session
from engine.loops import plan_for_queues
from engine.sql import sql
from events.intake import Intake
from events.models import Event, InboxItem
from tests.support.engine import Engine, planned, ran, sent
from tests.support.upstream import Upstream


def send(call, app, on_connected=lambda: None):
    async def make():
        async with open_session() as http:
            connect = http.connector.connect

            async def connect_and_stall(*arguments, **options):
                connected = await connect(*arguments, **options)
                on_connected()
                return connected

            http.connector.connect = connect_and_stall
            return await make_call(Clients(http, http), call)

    call.url = call.url.with_port(int(app.url.rpartition(":")[2]))
    return call, asyncio.run(make())


def freeze_past_lease(call):
    call.lease.held_until -= LEASE.total_seconds()


@pytest.fixture
def upstream():
    with Upstream(lambda _: (200, b'"done"', {"x-inngest-sdk": "py:v0.5.19"})) as running:
        yield running


@pytest.mark.parametrize("is_connecting", [False, True])
def test_an_engine_that_wakes_does_not_call_for_a_step_that_another_has_saved(engine, upstream, is_connecting):
    (stale,) = engine.answer(engine.start(), [planned("a")])
    engine.rounds.extend_leases([stale], timedelta(0))
    stale.lease.held_until = time.time() + LEASE.total_seconds()  # as it believed when it froze
    other = Engine(engine.environment)
    (discovery,) = other.answer(*other.claim(), [ran("a")])

    if not is_connecting:
        freeze_past_lease(stale)
        engine.rounds.extend_leases([stale])
    withheld = send(stale, upstream, lambda: freeze_past_lease(stale))
    assert upstream.requests == []
    assert engine.rounds.play([withheld], 10, True).calls == []
    assert other.finish(discovery).status == "completed"


def test_a_withheld_call_whose_lease_nobody_took_is_made_anew_at_no_cost(engine, upstream):
    (call,) = engine.answer(engine.start(retries=0), [planned("a")])
    freeze_past_lease(call)
    (unrenewed,) = engine.rounds.play([send(call, upstream)], 0, False).calls
    withheld = send(unrenewed, upstream)
    engine.rounds.extend_leases([unrenewed])
    (again,) = engine.rounds.play([withheld], 0, False).calls
    assert (upstream.requests, engine.attempts(call)) == ([], [("a", 1, "running")])
    send(again, upstream)
    assert [request.body for request in upstream.requests] == [call.body]


def test_a_silent_transaction_loses_its_locks_and_one_that_is_only_slow_gets_through_next_time(
    environment, monkeypatch
):
    monkeypatch.setattr(thread, "IDLE_SECONDS", 0.1)
    lock = "SELECT pg_advisory_xact_lock(7)"

    def wait_for_the_lock():
        with psycopg.connect(**connection.get_connection_params(), options="-c lock_timeout=30s") as rival:
            rival.execute(lock)

    @transaction.atomic
    def hold_lock(meanwhile):
        connection.cursor().execute(lock)
        meanwhile()
        return sql.run("read_clock")

    async def try_twice():
        database = DatabaseThread("frozen", plan_for_queues)
        with pytest.raises(TRANSIENT_ERRORS):
            await database.run(hold_lock, lambda: (wait_for_the_lock(), time.sleep(0.5)))
        assert await database.run(hold_lock, lambda: time.sleep(0.2))
        await database.run(lambda: (connection.pool.drain(), connection.close()))

    asyncio.run(try_twice())


@contextmanager
def writes_failing(condition):
    tables = ("events_event", "runs_run", "runs_attempt")
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE {condition}; END'")
        for table in tables:
            cursor.execute(f"CREATE TRIGGER fail BEFORE INSERT ON {table} EXECUTE FUNCTION fail()")
    try:
        yield
    finally:
        connection.cursor().execute("DROP FUNCTION fail CASCADE")


async def post_event():
    async with httpx.AsyncClient(transport=httpx.ASGITransport(Intake())) as http:
        return await http.post("http://127.0.0.1/e/any", json={"name": "go"})


# Hosted databases turn read-only when their disk is nearly full.
@pytest.mark.parametrize("condition", ["disk_full", "read_only_sql_transaction"])
def test_a_database_that_cannot_write_acknowledges_nothing_and_costs_no_event_or_answer(engine, condition):
    answered = engine.answered(engine.start(), [ran("a", 1)])
    engine.send()
    with writes_failing(condition):
        assert asyncio.run(post_event()).status_code == 503
        with pytest.raises(TRANSIENT_ERRORS):
            engine.route()
        with pytest.raises(TRANSIENT_ERRORS):
            engine.rounds.play([answered], 0, False)
    assert (Event.objects.count(), InboxItem.objects.get().error) == (2, None)
    (following,) = engine.rounds.play([answered], 0, False).calls
    assert sent(following)["steps"] == {"a": {"data": 1}}


def test_after_an_outage_an_engine_leaves_the_others_time_to_renew_their_leases(engine):
    call = engine.start()
    other = Engine(engine.environment)
    engine.send()
    (own,) = other.claim()
    with writes_failing("admin_shutdown"), pytest.raises(TRANSIENT_ERRORS):
        other.complete(own)
    engine.rounds.extend_leases([call], timedelta(0))
    assert other.claim() == []
    engine.finish(call)
    assert engine.attempts(call) == [("Function code", 1, "completed")]


def test_few_handshakes_at_once_wait_for_an_app_whose_backlog_is_full():
    async def flood(port, other_url):
        async with open_session() as http:
            calls = [asyncio.ensure_future(http.post(f"http://127.0.0.1:{port}", data=b"{}")) for _ in range(100)]
            async with http.post(other_url, data=b"{}") as answer:
                assert answer.status == 200
            opened = [one for one in psutil.Process().net_connections() if one.raddr and one.raddr.port == port]
            for call in calls:
                call.cancel()
            return [one.status for one in opened].count(psutil.CONN_SYN_SENT)

    with socket.create_server(("127.0.0.1", 0), backlog=1) as busy, Upstream(lambda _: (200, b"")) as other:
        assert 0 < asyncio.run(flood(busy.getsockname()[1], other.url)) <= 32
