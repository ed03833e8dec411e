"""Pages offer what a person does next, and name things in words."""

import html
import json
import re
import shlex

from runs.models import BulkAction, Function
from tests.support.engine import function


def fail_one(engine, data):
    engine.register(function(retries=0))
    engine.send(data=data)
    (call,) = engine.claim()
    engine.rounds.play([engine.answered(call, {"name": "KeyError", "message": "'GBP'"}, 500)], 0, False)


def test_the_overview_before_any_run_gives_a_command_that_starts_a_function(engine, client):
    name = "it's <b>$(here)"
    engine.register(function("any", on="order/*"), function(on=name))
    page = client.get("/env/dev/").text
    assert "2 functions</a> ready to run" in page
    assert "<b>" not in page
    command = html.unescape(re.search("data-copy-source>(.*?)</code>", page)[1])
    engine.send(json.loads(shlex.split(command)[-1])["name"])
    engine.route()
    assert "Runs started" in client.get("/env/dev/").text


def test_an_invocation_can_start_from_the_payload_of_a_failed_run(engine, client):
    fail_one(engine, {"order": 9007199254740993})
    engine.send(data={"order": 2})
    engine.route()
    url = f"/env/dev/functions/{Function.objects.get().id}/invoke/"
    links = {words: href for href, words in re.findall(r'href="(\?like=\w+)">([^<]+)', client.get(url).text)}
    assert "9007199254740993" in client.get(url + links["latest failed run"]).context["payload"]
    assert json.loads(client.get(url + links["latest run"]).context["payload"]) == {"order": 2}
    assert client.get(f"{url}?like=none").status_code == 404


def test_a_list_of_failures_names_a_terse_error_and_offers_their_replay(engine, client):
    fail_one(engine, {})
    assert "KeyError: &#x27;GBP&#x27;" in client.get("/env/dev/runs/?status=failed").text
    ledger = client.get("/env/dev/errors/ledger/?min_duration=0s&since=2020-01-02T03:04:00Z").text
    assert "Replay 1 unrecovered" in ledger
    query = html.unescape(re.search('name="query" value="(.*?)"', ledger)[1])
    confirmation = client.post("/env/dev/bulk/draft/", {"verb": "replay", "query": query}, follow=True)
    assert BulkAction.objects.get().total == 1
    assert confirmation.context["report"].filters[:2] == [("min duration", "0s"), ("since", "2 Jan 2020 03:04")]
