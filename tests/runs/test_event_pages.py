"""What an event's page says, volume per name, and sending an event again."""

import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from access.audit import Actor
from access.models import Environment
from db.fields import new_id
from events.actions import send_events
from events.models import Event
from events.parsing import parse_events
from runs.actions.audited import invoke_function
from runs.models import Function
from sources import store
from sources.rows import EventRow
from tests.support.engine import Engine, function, wait

MARKUP = "<img src=x>`<b>`"


def page_of(client, event_id, **query):
    return client.get(f"/env/dev/events/{event_id}/", query).text


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())


def test_each_listener_says_what_happened_and_why(client, engine):
    condition = f"event.data.total > 100 && event.data.note != '{MARKUP}'"
    engine.register(
        function("mail"),
        function("review", triggers=[{"event": "go", "expression": condition}]),
        function("settle", debounce={"period": "1m"}),
    )
    first, second = (engine.send(data={"total": 5, "note": MARKUP}, id="same") for _ in range(2))
    engine.route()
    page = page_of(client, first)
    assert "1 function triggered Queued mail" in words(page)
    assert "<code>event.data.total &gt; 100</code> was false: total is 5; <code>" in page
    assert page.count("<code>event.data.") == 2
    assert "<img src=x" not in page
    assert f'The later event <a href="/env/dev/events/{second}/">' in page
    assert "duplicate of" not in page
    assert f'duplicate of <a href="/env/dev/events/{first}/">' in page_of(client, second)
    assert client.get(f"/api/events/{second}").json()["duplicate_of"] == first


def test_waits_resumed_and_runs_cancelled(client, engine):
    engine.register(function("waits"), function("stops", cancel=[{"event": "done"}]))
    engine.send()
    waiting, stopped = sorted(engine.claim(), key=lambda call: engine.run(call).function.key, reverse=True)
    engine.answer(waiting, [wait("approval", "done")])
    event_id = engine.send("done")
    engine.claim()
    assert "1 wait resumed Resumed waits at approval 1 run cancelled Cancelled stops" in words(
        page_of(client, event_id)
    )
    assert "Resumed a wait Cancelled a run" in words(client.get("/env/dev/events/").text)
    event = client.get(f"/api/events/{event_id}").json()
    assert event["resumed"] == [{"run_id": waiting.run_id, "step_name": "approval"}]
    assert [run["run_id"] for run in event["cancelled"]] == [stopped.run_id]


def test_an_unheard_event_names_the_closest_known_name(client, engine):
    engine.register(function(on="order/placed"))
    Engine(Environment.objects.create(name="staging")).send("unrelatde")
    names = ["Order/Plcaed", "order/plcaed", "user/confirmed", "user/confirmd", "unrelated", "late/listener"]
    sent = {name: engine.send(name) for name in names}
    engine.route()
    engine.register(function(on="order/placed"), function("late", on="late/*"))
    said = {name: words(page_of(client, event_id)) for name, event_id in sent.items()}
    assert all("0 functions triggered" in text for text in said.values())
    assert "closest known name is order/placed." in said["Order/Plcaed"]
    assert "closest known name is user/confirmed." in said["user/confirmd"]
    assert "closest" not in said["unrelated"]
    assert "Listening now: late." in said["late/listener"]


def test_send_again_copies_the_text_once_and_is_no_duplicate(client, engine, environment):
    engine.register(function())
    body = rb'{"name": "go", "id": "x", "v": "2", "user": {"b": 1.0}, "data": {"z": 1.10,  "a": "\u0000\ud83d"}}'
    original = Event.objects.get(id=send_events(parse_events(body, environment.id, "event_api"))[0])
    form = {"new_id": re.search(r'name="new_id" value="(\w+)"', page_of(client, original.id))[1]}
    answers = [client.post(f"/env/dev/events/{original.id}/send/", form) for _ in range(2)]
    engine.route()
    copy = Event.objects.exclude(id=original.id).get()
    assert [answer.url for answer in answers] == [f"/env/dev/events/{copy.id}/"] * 2
    assert (copy.name, copy.payload, copy.extras) == (original.name, original.payload, original.extras)
    assert engine.outcome(copy.id).kind == "started"
    assert client.post(f"/env/dev/events/{original.id}/send/", {"new_id": "x"}).status_code == 400


def test_an_outside_sources_event_resumes_no_wait_and_is_checked_when_sent_again(client, engine, environment):
    call = engine.start()
    recorded = [
        EventRow(id=new_id(), environment_id=environment.id, name="paid", received_at=timezone.now(), payload=payload)
        for payload in ('{"_inngest": {"run": 1}, "n": 1}', "[1]")
    ]
    store.save(events=recorded)
    engine.send("unheard")
    engine.route()
    assert engine.answer(call, [wait("payment", "paid")]) == []

    answers = [client.post(f"/env/dev/events/{event.id}/send/", {"new_id": new_id()}) for event in recorded]
    assert [answer.status_code for answer in answers] == [302, 400]
    assert Event.objects.get(name="paid", origin="console").data == {"n": 1}
    assert len(engine.claim()) == 1


def test_the_engines_own_events_cannot_be_sent_again(client, engine):
    engine.register(function())
    event_id = invoke_function(Actor(engine.environment, "Test"), Function.objects.get(), "{}", "console")
    assert re.search(
        r"(?s)disabled[^>]*><svg((?!<button).)*Send again.*reserved for the engine", page_of(client, event_id)
    )
    assert client.post(f"/env/dev/events/{event_id}/send/", {"new_id": new_id()}).status_code == 400
    assert Event.objects.count() == 1


@pytest.fixture
def volumes(engine):
    engine.register(function("all", on="a/*"), function("one", on="a/b&c"), function("idle", on="never"))
    Engine(Environment.objects.create(name="staging")).send("a/b&c")
    for name in ["a/b&c"] * 3 + [" spaced ", "A/z"] * 2:
        engine.send(name)
    for name, age in (("a/b&c", timedelta(hours=5)), ("A/z", timedelta(days=2))):
        fields = {"name": name, "ts": 0, "data": {}, "received_at": timezone.now() - age}
        engine.environment.events.create(id=new_id(), **fields)


def test_each_volume_equals_the_list_that_it_links_to(client, volumes):
    for last, counts in (("1h", [3, 2, 2]), ("24h", [4, 2, 2]), ("all", [4, 3, 2])):
        links = re.findall(
            r'href="/env/dev/events/(\?[^"]*)">(\d+)<', client.get(f"/env/dev/events/names/?last={last}").text
        )
        assert [int(count) for _, count in links] == counts
        assert [len(client.get(f"/api/events{html.unescape(query)}").json()["items"]) for query, _ in links] == counts


def test_volumes_are_paged_and_name_their_listeners(client, volumes):
    found, cursor = [], ""
    while cursor is not None:
        page = client.get("/api/events/names", {"last": "24h", "limit": 1, "cursor": cursor}).json()
        found += [(one["event_name"], sum(one["counts"]), len(one["functions"])) for one in page["items"]]
        cursor = page["next"]
    assert found == [("a/b&c", 4, 2), (" spaced ", 2, 0), ("A/z", 2, 0), ("never", 0, 1)]
    assert [one["volume"] for one in client.get("/api/events/names?q=a/Z").json()["items"]] == [3]
    for query in ("cursor=stale", "name=a", "last=soon"):
        assert client.get(f"/api/events/names?{query}").status_code == 400
        assert client.get(f"/env/dev/events/names/?{query}").status_code == 400


def test_names_are_suggested_with_the_likeliest_first(client, volumes):
    page = client.get("/env/dev/events/names/options/?name=a").text
    assert re.findall('value="(.*?)"', html.unescape(page)) == ["A/z", "a/b&c", " spaced "]
