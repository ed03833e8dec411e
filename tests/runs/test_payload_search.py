"""The `q` filter, through the events list and the runs list, by each of its plans."""

import pytest
from django.db import connection

from access.models import Environment
from events.models import Event
from events.search import events_matching, plans
from runs.actions.many import replay_runs
from runs.models import Run
from runs.search.payloads import runs_matching
from tests.support.engine import Engine, function

PAYLOADS = {
    "ann": {"user": {"id": 42, "email": "ann@example.com"}, "total": 5, "paid": True, "tags": ["new", "eu"]},
    "bob": {"user": {"id": "42", "name": "Bob O'Neil"}, "total": 250.5, "paid": False, "note": None, "zip": "007"},
    "cy": {"user": {"id": 7}, "count": 42, "items": [{"sku": "A1"}, {"sku": "B2"}], "big": 12345678901234567890123},
    "dee": {"token": "dGVzdA==", "url": "https://x.test/?a=b", "pair": "a=b", "sum": "1 > 2", "odd key": {"a.b": 1}},
    "eve": {"a": "b", "quote": 'say "hi" 100%s \\', "nul": "x\0", "paid": "true", "ключ": "значение"},
}
FOUND = {
    "42": "ann bob cy",
    '"42"': "bob",
    "42.0": "ann cy",
    "007": "bob",
    " ann@example.com ": "ann",
    "ann@example": "",
    "Bob O'Neil": "bob",
    "12345678901234567890123": "cy",
    "12345678901234567890124": "",
    "1e999999": "",
    "user.id = 42": "ann bob",
    "user.id==42": "ann bob",
    "event.data.user.id == '42'": "bob",
    "id = 42": "",
    'user["name"] = "Bob O\'Neil"': "bob",
    "items[0].sku = A1": "cy",
    "items[1].sku = A1": "",
    "items.sku = B2": "cy",
    "items[*].sku = B2": "cy",
    "tags = eu": "ann",
    "paid = true": "ann",
    "paid=false": "bob",
    'paid = "true"': "eve",
    "note = null": "bob",
    '"odd key"."a.b" = 1': "dee",
    "ключ = значение": "eve",
    "user.id = 42 and paid = true": "ann",
    "user.id = 42 AND total > 5": "bob",
    "total<=5": "ann",
    "total > -1e3": "ann bob",
    "dGVzdA==": "dee",
    "token = dGVzdA==": "dee",
    "https://x.test/?a=b": "dee",
    "a=b": "dee eve",
    "a = b": "eve",
    '"1 > 2"': "dee",
    'say "hi" 100%s \\': "eve",
    r'nul = "x\u0000"': "eve",
    "sent-by-cy": "cy",
}
PLANS = {
    "listed": {},
    "walked": {"FEW": -1, "_INDEX_COST": 10**9, "_SCAN_COST": 10**9},
    "indexed": {"FEW": -1, "_INDEX_COST": -1, "_DENSE": 99},
    "scanned": {"FEW": -1, "_SCAN_COST": -1, "_DENSE": 99},
}


@pytest.fixture(params=PLANS)
def plan(request, monkeypatch):
    for name, value in PLANS[request.param].items():
        monkeypatch.setattr(plans, name, value)


def listed(client, kind, text):
    return {item[f"{kind}_id"] for item in client.get(f"/api/{kind}s", {"q": text}).json()["items"]}


def test_what_each_search_finds(client, engine, plan):
    elsewhere = Engine(Environment.objects.create(name="staging"))
    for one in (elsewhere, engine):
        one.register(function())
        events = {name: one.send(data=data, id=f"sent-by-{name}") for name, data in PAYLOADS.items()}
    engine.route()
    runs = {name: Run.objects.get(event=event_id).id for name, event_id in events.items()}
    for text, names in (FOUND | {events["bob"].lower(): "bob"}).items():
        assert listed(client, "event", text) == {events[name] for name in names.split()}, text
        assert listed(client, "run", text) == {runs[name] for name in names.split()}, text
    assert listed(client, "run", runs["cy"].lower()) == {runs["cy"]}


def test_a_batch_and_its_replay_are_found_by_any_of_its_events(client, engine, plan):
    engine.register(function(batchEvents={"maxSize": 2, "timeout": "10s"}))
    for order in "ABCD":
        engine.send(data={"order": order})
    engine.complete(*engine.claim())
    batch = Run.objects.filter(event__data__order="A")
    expected = {batch.get().id, replay_runs(batch).only()}
    assert listed(client, "run", "A") == listed(client, "run", "order = B") == expected


@pytest.mark.parametrize("kind", ["events", "runs"])
def test_what_cannot_be_applied_is_refused(client, environment, kind):
    for text, cause in {
        "total != 5": "!= is not supported",
        "total=>5": "=> is not supported",
        "total > many": "compares with a number",
        'name = "Ann': "quote is not closed",
        '"Ann': "must close",
        "user.id =": "Give a value",
        "name = Ann Lee": "Cannot read “Lee”",
        "a = 1 or b = 2": "Cannot read “or b = 2”",
        "a = 1 and": "Cannot read “and”",
        "a = 1 and 2": "Cannot read “2”",
        "user..id = 1": "Write a path",
        "name ~ Ann": "Write a path",
        r'path = "C:\data"': "backslash",
        "true": "Name the field",
    }.items():
        response = client.get(f"/api/{kind}", {"q": text})
        assert (response.status_code, cause in response.json().get("error", "")) == (400, True), text


def rows_read(rows):
    """By the scans of the query's plan, as it really ran."""
    query, parameters = rows.query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", parameters)
        nodes, total = [cursor.fetchone()[0][0]["Plan"]], 0
    for node in nodes:
        nodes += node.get("Plans", [])
        if "Relation Name" in node:
            total += (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
    return total


def test_a_page_reads_few_rows_whether_the_value_is_rare_common_old_or_absent(engine, environment, monkeypatch):
    monkeypatch.setattr(plans, "FEW", 100)
    engine.register(function(batchEvents={"maxSize": 2, "timeout": "10s"}))
    engine.send(), engine.send()
    engine.route()
    with connection.cursor() as cursor:
        cursor.execute("""
            INSERT INTO events_event (id, received_at, ts, environment_id, name, origin, payload, data)
            SELECT n, now() - n * interval '1s', 0, environment_id, 'go', 'sample', '{}', jsonb_build_object(
                'order', 'o' || n, 'currency', 'EUR', 'tag', CASE WHEN n < 20 THEN 'new' WHEN n > 19850 THEN 'old' END)
            FROM generate_series(1, 20000) n, runs_run;
            INSERT INTO runs_run (id, event_id, queued_at, environment_id, function_id, status, source)
            SELECT 'r' || event.id, event.id, received_at, run.environment_id, function_id, 'completed', 'engine'
            FROM events_event event, runs_run run WHERE origin = 'sample';
            SELECT gin_clean_pending_list('event_by_value');
            ANALYZE events_event, runs_run, runs_outcome""")
    for text, count in {"o19999": 1, "EUR": 50, "currency = EUR": 50, "new": 19, "old": 50, "absent": 0}.items():
        events = events_matching(Event.objects.filter(environment=environment), text).order_by("-received_at")[:50]
        runs = runs_matching(Run.objects.filter(environment=environment), environment, text).order_by("-queued_at")[:50]
        for rows in (events, runs):
            assert len(rows) == count, text
            assert rows_read(rows) < 1000, text
