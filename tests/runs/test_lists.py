import html
import re
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from runs.models import Run
from tests.support.engine import errored, function, ran, sleep

MARKUP = '<img src=x onerror="alert(1)">'


def listed(client, query, kind="runs"):
    return [item[f"{kind[:-1]}_id"] for item in client.get(f"/api/{kind}?{query}").json()["items"]]


@pytest.fixture
def history(engine):
    """Runs of one function, by name."""
    engine.register(function(), function("idle", on="never"))
    names = ["failed", "recovered", "completed", "old", "slept_then_failed", "sleeping", "cancelled"]
    for number, name in enumerate(names):
        engine.send(data={"user": {"id": number, "name": name}})
    calls = dict(zip(names, engine.claim(), strict=True))
    for name in ("failed", "old", "slept_then_failed"):
        engine.fail(calls[name])
    engine.finish(*engine.answer(*engine.answer(calls["recovered"], [errored("a")]), [ran("a")]))
    engine.finish(calls["completed"])
    engine.answer(calls["sleeping"], [sleep("nap", "30d")])
    ids = {name: call.run_id for name, call in calls.items()}
    Run.objects.filter(id=ids["cancelled"]).update(status="cancelled", ended_at=timezone.now())
    week = timedelta(days=7)
    early = Run.objects.filter(id__in=[ids["old"], ids["slept_then_failed"], ids["sleeping"]])
    early.update(queued_at=F("queued_at") - week, started_at=F("started_at") - week)
    Run.objects.filter(id=ids["old"]).update(ended_at=F("ended_at") - week)
    return ids


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("status=failed", "failed slept_then_failed old"),
        ("status=failed&last=2h", "failed slept_then_failed"),
        ("status=failed&status=sleeping&last=2h", "failed sleeping slept_then_failed"),
        ("status=failed&last=2h&time=queued", "failed"),
        ("until=2001-01-01T00:00:00%2B23:59", ""),
        ("q=2", "completed"),
        ("q=old&app=shop&function=work", "old"),
        ("function=idle", ""),
        ("function=unknown", ""),
        ("q=x%22%27%25s%5C", ""),
    ],
)
def test_filters(client, history, query, names):
    assert listed(client, query) == [history[name] for name in names.split()]


def test_search_finds_a_run_or_its_event_by_id(client, history):
    run = Run.objects.get(id=history["old"])
    assert listed(client, f"q={run.id}") == listed(client, f"q={run.event_id}") == [run.id]
    assert listed(client, "q=old", "events") == [run.event_id]


def test_each_figure_equals_the_list_that_it_links_to(client, history):
    work, idle = client.get("/api/functions?last=24h").json()["items"]
    assert (work["function_id"], work["volume"], work["failure_rate"], work["backlog"]) == ("work", 4, 0.5, 0)
    assert (idle["volume"], idle["failure_rate"]) == (0, None)
    page = html.unescape(client.get("/env/dev/functions/").text)
    assert len(listed(client, re.search(r'\?([^"]*work[^"]*time=started[^"]*)', page)[1])) == work["volume"]
    assert len(listed(client, re.search(r'\?([^"]*status=failed[^"]*)', page)[1])) == work["failed"] == 2


def test_backlog_is_work_that_is_due_and_unclaimed(client, engine):
    engine.register(function())
    engine.send(), engine.send(ts=4_000_000_000_000)
    engine.route()
    assert client.get("/api/functions").json()["items"][0]["backlog"] == 1


def test_paging_visits_each_run_once_even_when_times_tie(client, history):
    Run.objects.update(queued_at=timezone.now())
    seen, cursor = [], ""
    while cursor is not None:
        page = client.get("/api/runs", {"limit": 2, "cursor": cursor}).json()
        seen += [run["run_id"] for run in page["items"]]
        cursor = page["next"]
    assert seen == sorted(history.values(), reverse=True)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("status=faild", 'Unknown status "faild". Choose from queued'),
        ("staus=failed", 'Unknown filter "staus"'),
        ("function=a&function=b", "only once"),
        ("last=yesterday", "not a span"),
        ("last=1h&since=2026-01-01", "not both"),
        ("since=soon", "Write a time"),
        ("since=2026-02-01&until=2026-01-01", "ends before it begins"),
        ("since=0001-01-01T00:00:00%2B14:00", "between the years"),
        ("cursor=WyIyMDI2LTAxLTAxVDAwOjAwOjAwWiIsIlx1MDAwMCJd", "not a cursor"),
        ("min_duration=5", "with its unit"),
        ("max_duration=1y", "with its unit"),
        ("min_duration=999999999d999999999d", "with its unit"),
        ("sort=worst", 'Unknown value "worst". Choose from newest, oldest, slowest'),
        ("source=inngest", "Choose from engine"),
        ("cursor=stale", "not a cursor"),
        ("q=%00", "NUL"),
    ],
)
@pytest.mark.parametrize("url", ["/api/runs", "/env/dev/runs/"])
def test_a_filter_that_cannot_be_applied_is_refused(client, environment, url, query, cause):
    response = client.get(f"{url}?{query}")
    assert response.status_code == 400
    assert cause in (response.json()["error"] if "api" in url else html.unescape(response.text))


@pytest.mark.parametrize(
    "url", ["/api/runs/X", "/env/dev/runs/X/", "/api/events/X", "/env/dev/events/X/", "/v1/events/X/runs"]
)
def test_an_unknown_id_is_named(client, environment, url):
    response = client.get(url)
    assert response.status_code == 404
    assert "with the id X" in response.text


def test_a_path_without_its_environment_redirects(client, environment):
    assert client.get("/runs/?status=failed").url == "/env/dev/runs/?status=failed"


@pytest.mark.parametrize(("page", "queries"), [("functions", 4), ("runs", 8), ("events", 5)])
def test_a_list_costs_the_same_queries_however_many_rows(client, history, django_assert_max_num_queries, page, queries):
    with django_assert_max_num_queries(queries + 1):
        assert client.get(f"/env/dev/{page}/").status_code == 200


def test_markup_stays_text_on_every_page(client, engine):
    engine.register(function(MARKUP, on=MARKUP, retries=0, app=MARKUP), app=MARKUP)
    event_id = engine.send(MARKUP, {MARKUP: MARKUP}, id=MARKUP)
    error = dict.fromkeys(("name", "message", "stack"), MARKUP)
    run = engine.fail(*engine.answer(*engine.claim(), [errored(MARKUP, error)]), error)
    pages = ["functions/", f"functions/{run.function_id}/invoke/", "runs/", f"runs/?q={MARKUP}", f"runs/{run.id}/"]
    pages += [f"runs/{run.id}/?tab=input", "events/", f"events/{event_id}/", "events/send/", "apps/", f"runs/{MARKUP}/"]
    pages += ["", f"?app={MARKUP}", f"runs/?{MARKUP}=1", f"runs/?min_duration={MARKUP}", "charts/started/"]
    pages += [f"functions/{run.function_id}/{tab}" for tab in ("", "runs/", "configuration/", "ticks/")]
    for page in pages:
        text = client.get(f"/env/dev/{page}").text
        assert "<img src=x" not in text, page
        assert "&lt;img src=x" in text, page


def test_a_payload_is_shown_exactly_and_a_large_one_is_offered_for_download(client, engine):
    event_id = engine.send(data={"z": 1234567890123456789012, "a": "x\0"})
    small = client.get(f"/env/dev/events/{event_id}/").text
    assert re.search(r"z&quot;: </span><span[^>]*>1234567890123456789012<.*x\\u0000", small)
    url = f"/env/dev/events/{engine.send(data={'rows': list(range(300_000))})}/"
    assert len(client.get(url).content) < 30_000
    assert len(client.get(f"{url}?download=1").json()["rows"]) == 300_000


def test_the_openapi_document_lists_the_filters(client):
    parameters = client.get("/api/openapi.json").json()["paths"]["/api/runs"]["get"]["parameters"]
    assert {"status", "function", "app", "q", "last", "time", "cursor"} <= {one["name"] for one in parameters}
