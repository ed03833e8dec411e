"""Global search: jumping to an id, and a customer's timeline."""

import html
import re

import pytest

from access.models import Environment
from events.models import Event
from runs.models import Run
from tests.support.engine import Engine, function

MARKUP = "<img src=x>"


def search(client, text, **query):
    return client.get("/env/dev/search/", {"q": text, **query})


def rows(response):
    return re.findall(r'<tr id="(\w+)"', response.text)


def test_an_id_jumps_there_however_it_was_pasted(client, engine):
    engine.register(function())
    event_id = engine.send(id="sent-1")
    engine.route()
    Run.objects.update(external_id="workflow-1")
    run_id = Run.objects.get().id
    for text in (run_id, f"  {run_id.lower()}\n", f'"{run_id[:10]} {run_id[10:]}"', "workflow-1"):
        assert search(client, text).url == f"/env/dev/runs/{run_id}/"
    for text in (event_id.lower(), "sent-1"):
        assert search(client, text).url == f"/env/dev/events/{event_id}/"
    assert f"/env/dev/runs/{run_id}/" in client.get("/env/dev/search/suggestions/", {"q": run_id.lower()}).text
    assert client.get("/search/?q=a").url == "/env/dev/search/?q=a"


def test_a_senders_id_that_is_also_in_payloads_lists_them_all(client, engine):
    sent = [engine.send(id="ord_1"), engine.send(data={"order": "ord_1"})]
    assert rows(search(client, "ord_1", sort="oldest")) == sent


@pytest.mark.parametrize("sort", ["newest", "oldest"])
def test_the_timeline_pages_through_every_event_and_run_in_order(client, engine, sort):
    engine.register(function("a"), function("b"))
    for number in range(45):
        engine.send("go" if number % 5 else "other", {"user": {"id": 42}})
        engine.send(data={"user": {"id": 7}})
    engine.route()
    engine.pass_time(days=400)
    expected = []
    for event in Event.objects.filter(data__user__id=42).order_by("received_at"):
        expected += [event.id, *event.runs.order_by("id").values_list("id", flat=True)]
    pages = [search(client, "42", sort=sort)]
    while more := re.search(r'href="(\?[^"]*cursor=[^"]*)"', pages[-1].text):
        pages.append(client.get(f"/env/dev/search/{html.unescape(more[1])}"))
    assert len(pages) == 3
    assert [row for page in pages for row in rows(page)] == (expected if sort == "oldest" else expected[::-1])
    assert rows(search(client, "42", last="30d")) == []


def test_nothing_of_another_environment_is_found(client, environment):
    elsewhere = Engine(Environment.objects.create(name="staging"))
    elsewhere.register(function("secret-function", on="secret/name"))
    event_id = elsewhere.send("secret/name", {"email": "secret"}, id="secret")
    elsewhere.route()
    for text in ("secret", event_id, Run.objects.get().id):
        for path in ("search/", "search/suggestions/"):
            response = client.get(f"/env/dev/{path}", {"q": text})
            assert response.status_code == 200
            assert not re.search(r"secret[-/]|<tr id|/(runs|events)/0", response.text)
    for path in (f"events/{event_id}/preview/", f"apps/{Run.objects.get().function.app_id}/"):
        assert client.get(f"/env/dev/{path}").status_code == 404


def test_names_are_found_and_stay_text(client, engine):
    engine.register(function(f"Charge {MARKUP}", on=f"card/charged {MARKUP}", app=MARKUP), app=MARKUP)
    event_id = engine.send(f"card/charged {MARKUP}", {"note": MARKUP})
    engine.route()
    for path in ("search/", "search/suggestions/"):
        found = html.unescape(client.get(f"/env/dev/{path}?q=CHARGE").text)
        assert f">Charge {MARKUP}<" in found
        assert f">card/charged {MARKUP}<" in found
    paths = [f"search/?q={MARKUP}", f"search/suggestions/?q={MARKUP}", "events/names/", "events/names/options/"]
    for path in [*paths, f"events/{event_id}/preview/", f"apps/{Run.objects.get().function.app_id}/"]:
        text = client.get(f"/env/dev/{path}").text
        assert ("<img src=x" in text, "&lt;img src=x" in text) == (False, True), path


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"q": "a != 1"}, "is not supported"),
        ({"q": "a", "cursor": "stale"}, "not a cursor"),
        ({"q": "a", "cursor": "WyIyMDI2LTAxLTAxVDAwOjAwOjAwWiIsInJ1biIsIlx1MDAwMCJd"}, "not a cursor"),
        ({"colour": "red"}, "Unknown filter"),
    ],
)
def test_a_search_that_cannot_be_applied_is_refused(client, environment, query, cause):
    response = client.get("/env/dev/search/", query)
    assert (response.status_code, cause in response.text) == (400, True)


@pytest.mark.parametrize(("page", "model"), [("events/?name=other", Event), ("search/?q=other", Run)])
def test_a_row_that_newer_ones_have_pushed_off_the_page_is_kept_up_to_date(client, engine, page, model):
    engine.register(function())
    engine.send()
    (call,) = engine.claim()
    row_id = model.objects.get().id
    engine.send("other", {"word": "other"})

    def refreshed():
        return client.get(f"/env/dev/{page}", headers={"X-Open-Rows": row_id}).text

    assert f'<tr id="{row_id}" data-open>' in refreshed()
    engine.complete(call)
    assert f'<tr id="{row_id}">' in refreshed()
