import html
import json
import re
from datetime import timedelta

import pytest
from django.utils.html import strip_tags

from runs.models import App, Attempt, Run
from tests.support.engine import errored, planned, ran, sleep, wait
from tests.support.history import add_function, add_run, add_step

PANE = {"HX-Request": "true", "HX-Target": "pane"}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def run(environment):
    return add_run(add_function(environment))


@pytest.fixture
def get(client):
    return lambda run_id, headers=None, **query: client.get(f"/env/dev/runs/{run_id}/", query, headers=headers)


def words(response):
    return " ".join(html.unescape(strip_tags(response.text.replace("><", "> <"))).split())


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"step": "nope"}, 'This run has no step with the id "nope".'),
        ({"step": "a", "attempt": "7"}, 'a has no attempt "7". Its latest is attempt 1.'),
        ({"attempt": "1"}, "the address names no step"),
        ({"tab": "outptu"}, 'Unknown tab "outptu". Choose from error, output, input'),
        ({"tab": "outptu", "download": "1"}, 'Unknown tab "outptu"'),
        ({"since": "5", "until": "1"}, "until: A zoom needs since and a later until"),
        ({"since": "nan", "until": "1"}, "since: Enter a number."),
        ({"scale": "log"}, 'scale: Give "true" or leave it out.'),
    ],
)
def test_an_address_that_makes_no_sense_says_why(get, run, query, message):
    add_step(run, "a")
    response = get(run.id, **query)
    assert response.status_code == 400
    assert message in words(response)


def test_a_step_shows_its_arguments_or_else_what_it_could_read(get, engine):
    call = engine.start({"order": 7})
    for step in (ran("small", 2**64), ran("large", "x" * 5_000), {**ran("given"), "opts": {"input": [1, "two"]}}):
        (call,) = engine.answer(call, [step])
    one, other = engine.answer(call, [planned("one"), planned("other")])
    engine.answer(one, [ran("one", "parallel")])
    engine.answer(other, [ran("other")])

    assert re.search('Recorded arguments .* 1 "two"', words(get(call.run_id, PANE, step="given", tab="input")))
    text = words(get(call.run_id, PANE, step="other", tab="input"))
    assert re.search(
        f'No arguments .* event .*"order": 7.* earlier steps .*"small": {2**64}.* large returned 4.9', text
    )
    assert get(call.run_id, step="other", tab="input", download="earlier").json() == {"small": 2**64, "given": None}


def test_only_the_latest_of_many_earlier_outputs_are_shown(get, run):
    for n in range(30):
        at = run.started_at + timedelta(seconds=n)
        add_step(run, f"s{n}", output=str(n), started_at=at, ended_at=at + timedelta(seconds=1))
    assert "the last 20 of 29" in words(get(run.id, PANE, step="s29", tab="input"))
    assert list(get(run.id, step="s29", download="earlier").json().values()) == list(range(9, 29))


def test_pauses_say_what_they_wait_for_in_the_row_and_in_the_pane(get, engine):
    call = engine.start()
    engine.answer(call, [wait("ok", MARKUP, "async.data.n < 2"), sleep("nap", "2h")])
    rows = get(call.run_id, {"HX-Request": "true"})
    assert f"Waits for the event {MARKUP} if async.data.n < 2 times out in " in words(rows)
    assert "Wakes in " in words(rows)
    pane = get(call.run_id, PANE, step="ok")
    assert f"The event {MARKUP} Condition async.data.n < 2 Deadline" in words(pane)
    assert "<img" not in rows.text + pane.text

    engine.pass_time(minutes=61)
    engine.claim()
    assert f"Timed out waiting for the event {MARKUP}" in words(get(call.run_id))
    assert "Timed out: no matching event came" in words(get(call.run_id, PANE, step="ok"))


def test_the_pane_is_sent_again_only_when_it_has_changed(get, engine):
    call = engine.start()
    (call,) = engine.answer(call, [ran("a")])

    def version(step):
        return re.search(r'"version": "(\d+)"', get(call.run_id, PANE, step=step).text)[1]

    of_step, of_run = version("a"), version("")
    assert get(call.run_id, PANE, step="a", version=of_step).status_code == 204
    engine.finish(call)
    assert get(call.run_id, PANE, step="a", version=of_step).status_code == 286  # htmx stops polling
    assert "Completed" in words(get(call.run_id, PANE, step="", version=of_run))


def test_each_attempt_has_its_own_error(get, engine):
    call = engine.start()
    (call,) = engine.answer(call, [errored("a")])
    engine.answer(call, [ran("a", "paid")])
    assert "ValueError declined" in words(get(call.run_id, PANE, step="a", attempt=1))
    assert '"paid"' in words(get(call.run_id, PANE, step="a", tab="error"))


def test_every_child_can_be_reached(get, run):
    children = {add_run(run.function, parent=run).id for _ in range(60)}
    assert "All 60" in words(get(run.id))
    first = get(run.id, PANE, step="", tab="children").text
    second = get(run.id, PANE, step="", tab="children", cursor=re.search(r'cursor=([\w-]+)"', first)[1]).text
    assert set(re.findall(r"/runs/(\w+)/\"", first + second)) - {run.id} == children
    assert "not a cursor" in words(get(run.id, tab="children", cursor="stale"))
    assert f'href="/env/dev/runs/{run.id}/"' in get(children.pop()).text


def test_sample_data_is_marked(get, run):
    assert "Sample data" in words(get(add_run(run.function, is_sample=True).id))
    assert "Sample data" not in words(get(run.id))


@pytest.mark.parametrize("tab", ["output", "error", "input"])
def test_a_huge_payload_is_cut_short_and_can_be_downloaded(get, run, tab):
    text = json.dumps({"name": MARKUP, "message": "m" * 1_500_000, "stack": "at frame\n" * 200_000})
    add_step(run, "a", **{tab: text})
    page = get(run.id, step="a", tab=tab).text
    assert len(page) < 100_000
    assert "<img src=x" not in page
    link = html.unescape(re.search(r'href="[^"]*\?([^"]*download=1)"', page)[1])
    assert get(run.id, **dict(pair.split("=") for pair in link.split("&"))).text == text


def test_the_page_costs_the_same_queries_however_many_steps(get, run, django_assert_max_num_queries):
    owners = {"run": run, "environment_id": run.environment_id, "function_id": run.function_id}
    usual = {"number": 1, "latest": True, "status": "completed", "input": '{"event": "x"}', **owners}
    Attempt.objects.bulk_create(Attempt(step_key=n, name=n, kind="wait", **usual) for n in range(200))
    with django_assert_max_num_queries(19):
        assert get(run.id).text.count("Waited for the event") == 200


def test_a_trace_shows_its_source_its_failed_spans_and_its_usage_and_offers_no_action(get, client, environment):
    function = add_function(environment)
    App.objects.update(source="otlp")
    run = add_run(function)
    Run.objects.update(source="otlp", external_id="4bf92f35", external_status="OK", input_tokens=1200, output_tokens=34)
    add_step(run, "ask", kind="span", model="small-1", attributes={"otel.kind": "client"})
    add_step(run, "fetch", kind="span", status="failed")

    page = get(run.id, step="ask")
    assert "Failed spans 1 Model small-1 Tokens 1,200 in, 34 out Source OpenTelemetry" in words(page)
    assert "Source's id 4bf92f35 Source's status OK" in words(page)
    assert "otel.kind" in words(page)
    assert "Rerun from this step" not in words(page)
    disabled = r'disabled title="Stepwell cannot (\w+) work that comes from OpenTelemetry'
    assert re.findall(disabled, page.text) == ["edit", "replay"]
    assert re.findall(disabled, client.get(f"/env/dev/functions/{function.id}/runs/").text) == ["pause", "invoke"]
    assert get(run.id, view="history").status_code == 404
