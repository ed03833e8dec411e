"""The router starts past the items that it has routed, and never past one that is yet to be committed."""

import pytest
from django.db import connection, connections, transaction

from access.models import Environment
from db.queries import run_sql
from engine.loops import plan_for_queues
from engine.routing import floor
from engine.routing.passes import retry_set_aside
from events.actions import send_events
from events.models import InboxItem
from events.parsing import parse_events
from runs.models import Run
from tests.support.engine import function
from tests.support.waiting import wait_for


@pytest.fixture
def other(engine, monkeypatch):
    """A second connection, inside a transaction."""
    monkeypatch.setattr(floor, "_SECONDS_BETWEEN_LOOKS", 0)
    engine.register(function())
    second = connections.create_connection("default")
    second.set_autocommit(False)
    yield second
    second.close()
    connection.pool.drain()  # or another test would get the router's settings


def route_other_events(engine):
    for _ in range(4):
        engine.send("unheard")
        engine.route()


def test_an_item_that_commits_late_is_routed(engine, other):
    late = engine.send()
    InboxItem.objects.all().delete()
    insert = "INSERT INTO events_inbox (environment_id, event_id, event_name) VALUES (%s, %s, 'go')"
    other.cursor().execute(insert, [engine.environment.id, late])
    route_other_events(engine)
    other.commit()
    engine.route()
    assert Run.objects.get().event_id == late


def test_an_item_that_another_engine_takes_back_in_is_routed(engine, other):
    set_aside = engine.send()
    InboxItem.objects.update(error="KeyError()")
    route_other_events(engine)
    retry_set_aside()
    engine.route()
    assert Run.objects.get().event_id == set_aside


def test_ids_that_a_standby_gives_again_are_routed(engine, other):
    route_other_events(engine)
    run_sql("SELECT setval('events_inbox_id_seq', 1)")
    engine.passes.begin_connection()
    sent = engine.send()
    engine.route()
    assert Run.objects.get().event_id == sent


def entries_read_by_a_pass(engine):
    count = "SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index WHERE indrelid = %s::regclass"
    engine.send("unheard")
    with transaction.atomic():
        ((before,),) = run_sql(count, ["events_inbox"])
        assert engine.passes.route().items == 1
        return run_sql(count, ["events_inbox"])[0][0] - before


def flood(environment, events):
    send_events(parse_events(b"[%s]" % b",".join([b'{"name": "unheard"}'] * events), environment.id, "event_api"))


def test_items_that_a_snapshot_keeps_alive_are_not_read_again(engine, other):
    other.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    plan_for_queues()
    flood(engine.environment, 900)
    engine.passes.route()
    assert entries_read_by_a_pass(engine) > 900
    route_other_events(engine)
    wait_for(lambda: entries_read_by_a_pass(engine) < 50, 5)


def test_another_environments_backlog_is_not_read(engine, other):
    flooded = Environment.objects.create(name="flooded")
    flood(flooded, 3_000)
    run_sql("VACUUM ANALYZE events_inbox")
    other.cursor().execute("SELECT FROM engine_router WHERE environment_id = %s FOR UPDATE", [flooded.id])
    plan_for_queues()
    assert entries_read_by_a_pass(engine) < 50


def test_the_router_rests_only_once_no_environment_has_work(engine):
    flood(engine.environment, 1_001)
    assert [engine.passes.route().is_last for _ in range(2)] == [False, True]
    flood(engine.environment, 1)
    flood(Environment.objects.create(name="second"), 1)
    assert [engine.passes.route().is_last for _ in range(2)] == [False, True]
    assert engine.passes.route() is None
