import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import connection
from django.db.models import F
from django.test import Client
from django.utils import timezone

from access.models import Environment
from insights.models import Cancellation, PastQuery
from insights.queries import confinement
from insights.queries.errors import Off
from insights.queries.templates import TEMPLATES
from insights.tasks import forget_old_queries
from insights.workbench import history
from tests.insights.workbench.browsing import PAGE, post, result_path, run, words
from tests.support.history import add_function, add_run
from tests.support.waiting import wait_for


def cells(response):
    return [row.split("</td>")[:-1] for _, row in response.context["table"].rows]


def test_cells_keep_their_meaning(client, environment):
    client.cookies["stepwell_zone"] = "Asia/Tokyo"
    response = run(
        client,
        """SELECT NULL, '', 'NULL', 12345678901234567890123, '<b>' AS "<i>", timestamptz '2026-03-01 00:00Z',
           timestamptz 'infinity', date_trunc('day', timestamptz '2026-03-01 20:00Z')""",
    )
    [[null, empty, word, number, tag, moment, endless, day]] = cells(response)
    assert len({null, empty, word}) == 3
    assert number.endswith(">12345678901234567890123")
    assert tag.endswith("&lt;b&gt;")
    assert "<i>" not in response.text
    assert "2026-03-01 09:00:00.000 JST" in moment
    assert endless.endswith("infinity")
    assert "2026-03-02 00:00:00.000 JST" in day
    assert "1 row in" in words(response)


def test_ids_are_links_under_any_name_if_they_lead_somewhere(client, engine):
    run_id = engine.start().run_id
    elsewhere = add_run(add_function(Environment.objects.create(name="other"))).id
    response = run(client, f"SELECT run_id AS a, event_id AS b, '{elsewhere}' AS run_id FROM function_runs")
    [[own, event, foreign]] = cells(response)
    assert f'href="/env/dev/runs/{run_id}/"' in own
    assert 'href="/env/dev/events/' in event
    assert "href" not in foreign


def test_a_long_or_nested_value_opens_in_full(client, environment):
    path = result_path(client, """SELECT '{"id": 12345678901234567890}'::jsonb, repeat('é', 99999) || '!', 'a'""")
    assert ["data-cell" in cell for cell in cells(client.get(PAGE + path))[0]] == [True, True, False]
    assert 'json-scalar">12345678901234567890<' in client.get(f"{PAGE}{path}cells/1/1/").text
    assert "é" * 99_999 + "!" in client.get(f"{PAGE}{path}cells/1/2/").text
    assert [client.get(f"{PAGE}{path}cells/{place}/").status_code for place in ("0/1", "2/1", "1/4")] == [404] * 3


def test_a_full_result_comes_a_page_at_a_time_and_says_that_it_is_truncated(client, environment):
    response = run(client, "SELECT generate_series(1, 1000000000)")
    path = f"results/{response.context['past'].id}/"
    assert len(cells(response)) == 100
    assert "Truncated: only the first 10,000 rows" in words(response)
    assert cells(client.get(PAGE + path, {"page": 100}))[-1][0].endswith(">10000")
    download = post(client, f"{path}download/", format="csv")
    assert download["Content-Disposition"].endswith('-truncated.csv"')
    assert len(download.text.splitlines()) == 10_001
    assert len(cells(run(client, "SELECT " + "1," * 999 + "1 FROM generate_series(1, 50)"))) == 4
    assert "found no rows" in words(run(client, "SELECT WHERE false"))


def test_downloads_are_the_rows_that_were_shown(client, environment):
    path = result_path(client, "SELECT random() AS chance, 9007199254740993 AS big, '=1+1' AS formula")
    [[chance, *_]] = client.get(PAGE + path).context["result"].rows
    as_csv, as_json = (post(client, f"{path}download/", format=name).text for name in ("csv", "json"))
    assert list(csv.reader(io.StringIO(as_csv)))[1] == [chance, "9007199254740993", "'=1+1"]
    assert json.loads(as_json)["rows"] == [[float(chance), 9007199254740993, "=1+1"]]
    assert post(client, f"{path}download/", format="xls").status_code == 400


def test_an_error_is_placed_as_the_editor_counts(client, environment):
    response = run(client, "SELECT 1,\r\n\r\n'😀', nope")
    assert response.status_code == 400
    assert 'data-position="17">Line 3, column 6' in response.text
    assert "not valid text" in words(run(client, "SELECT '\0'"))


def test_a_link_fills_the_editor_and_runs_only_stored_sql(client, environment):
    slug = TEMPLATES[0].slug
    assert "data-stored" in client.get(PAGE, {"template": slug}).text
    page = client.get(PAGE, {"sql": 'SELECT "</script>"', "template": slug})
    assert 'name="sql" value="SELECT &quot;&lt;/script&gt;&quot;"' in page.text
    assert "data-stored" not in page.text
    assert client.get(f"{PAGE}run/", {"sql": "SELECT 1"}).status_code == 405
    assert Client(enforce_csrf_checks=True).post(f"{PAGE}run/", {"sql": "SELECT 1"}).status_code == 403
    assert not PastQuery.objects.exists()
    assert client.get(PAGE, {"template": "nope"}).status_code == 404


def test_cancel_stops_the_statement_of_its_own_browser(client, environment):
    def is_executing():
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
            return cursor.rowcount > 0

    def sleep():
        try:
            return run(client, "SELECT pg_sleep(60)", token="a")
        finally:
            connection.close()

    client.get(PAGE)
    with ThreadPoolExecutor() as pool:
        sleeping = pool.submit(sleep)
        wait_for(is_executing)
        post(Client(), "cancel/", token="a")
        post(client, "cancel/", token="b")
        assert is_executing()
        post(client, "cancel/", token="a")
        assert "The query was cancelled." in words(sleeping.result())
    wait_for(lambda: not is_executing())


def test_history_and_results_belong_to_one_browser(client, environment):
    path = result_path(client, "SELECT 'secret'")
    entry_id, stranger = path.split("/")[1], Client()
    assert "1 row in" in words(client.get(PAGE, {"result": entry_id}))
    assert "secret" not in stranger.get(PAGE, {"result": entry_id}).text
    assert {stranger.get(PAGE + path + rest).status_code for rest in ("", "cells/1/1/")} == {404}
    assert post(stranger, f"{path}download/", format="csv").status_code == 404
    post(stranger, "history/clear/")
    assert "secret" in client.get(PAGE).text
    post(client, "history/clear/")
    assert not PastQuery.objects.exists()


def test_history_is_bounded_and_lists_each_text_once(client, environment, monkeypatch):
    monkeypatch.setattr(history, "MOST_ENTRIES", 4)
    monkeypatch.setattr(history, "MOST_RESULTS", 2)
    paths = [result_path(client, f"SELECT {text}") for text in (1, 2, 3, "nope", 5, 5)]
    listed = [(entry.preview, entry.summary) for entry in client.get(PAGE).context["history"]]
    assert listed == [("SELECT 5", "1 row"), ("SELECT nope", "Failed"), ("SELECT 3", "1 row")]
    assert [client.get(PAGE + path).status_code for path in paths] == [404] * 4 + [200] * 2

    PastQuery.objects.update(created_at=F("created_at") - timedelta(days=1))
    reopened = client.get(PAGE, {"result": paths[-1].split("/")[1]})
    assert (reopened.context["sql"], "data-stored" in reopened.text) == ("SELECT 5", False)
    assert "No result is kept" in words(reopened)


def test_results_and_then_entries_are_erased_on_time_with_nobody_on_the_page(client, environment):
    for age in (timedelta(hours=11), timedelta(hours=13), timedelta(days=91)):
        entry = run(client, f"SELECT '{age}'").context["past"]
        PastQuery.objects.filter(id=entry.id).update(created_at=F("created_at") - age)
        Cancellation.objects.create(label=str(age), created_at=timezone.now() - age)
    Cancellation.objects.create(label="just now")
    forget_old_queries()
    assert Cancellation.objects.get().label == "just now"
    left = [(entry.sql, entry.result is not None) for entry in PastQuery.objects.order_by("sql")]
    assert left == [("SELECT '11:00:00'", True), ("SELECT '13:00:00'", False)]


def test_the_editor_is_told_the_keys_and_names_of_its_own_environment(client, engine):
    add_function(engine.environment, "process-payment")
    add_function(Environment.objects.create(name="other"), "elsewhere")
    engine.send("order/paid", {"customer": {"id": 7}})
    seen = client.get(f"{PAGE}seen/").context["seen"]
    assert {"path": "customer.id", "expression": "data->'customer'->>'id'"} in seen["keys"]
    assert seen["values"]["event_name"] == ["order/paid"]
    assert {"process-payment", "elsewhere"} & set(seen["values"]["function_id"]) == {"process-payment"}


def test_when_it_is_off_the_page_says_why_and_has_the_sql(client, environment, monkeypatch):
    def refuse(environment):
        raise Off("Insights is off, because its roles are missing.", "CREATE ROLE <reader>;")

    monkeypatch.setattr(confinement, "check", refuse)
    page = client.get(PAGE)
    assert "because its roles are missing" in words(page)
    assert "CREATE ROLE &lt;reader&gt;;" in page.text
    assert 'id="editor"' not in page.text
    assert "Show the SQL" in words(run(client, "SELECT 1"))
