from django.db import connection
from django.test import Client

from access.audit import CONSOLE, Actor
from access.models import Environment
from insights.queries.limits import MAX_ROWS
from runs.bulk import lifecycle, work
from runs.models import BulkAction, Run
from tests.insights.workbench.browsing import PAGE, post, result_path, run, words
from tests.support.history import add_function, add_run


def test_it_acts_on_the_runs_that_were_shown_and_says_where_they_came_from(client, engine):
    shown = {engine.start().run_id for _ in range(2)}
    sql = "SELECT run_id FROM function_runs, generate_series(1, 3) UNION ALL SELECT NULL -- <b>"
    path = result_path(client, sql)
    assert "Replay 2 runs" in words(client.get(PAGE + path))
    later = engine.start().run_id

    address = post(client, f"{path}bulk/", verb="cancel").url
    confirmation, action = client.get(address), BulkAction.objects.get()
    assert "Cancel 2 runs? From the result of an Insights query" in words(confirmation)
    assert "-- &lt;b&gt;" in confirmation.text
    assert Run.objects.open().count() == 3
    assert "7 rows" in words(client.get(PAGE, {"bulk": action.id}))
    assert Client().get(PAGE, {"bulk": action.id}).context["sql"] == sql

    work.finish(lifecycle.start(Actor(engine.environment, CONSOLE), action.id, by_worker=False))
    assert dict(Run.objects.values_list("id", "status")) == dict.fromkeys(shown, "cancelled") | {later: "running"}
    assert "From the result of an Insights query Open the query" in words(client.get(address))


def test_a_full_result_can_be_drafted_and_one_row_more_cannot(client, environment):
    add_run(add_function(environment), "queued")
    with connection.cursor() as cursor:  # the ORM takes seconds over so many
        copy = "jsonb_populate_record(runs_run, jsonb_build_object('id', id || n))"
        cursor.execute(
            f"INSERT INTO runs_run SELECT copy.* FROM runs_run, generate_series(2, {MAX_ROWS}) n, {copy} copy"
        )
    too_many = run(client, "SELECT run_id FROM function_runs UNION ALL SELECT NULL")
    assert "A truncated result cannot" in words(too_many)
    refusal = post(client, f"results/{too_many.context['past'].id}/bulk/", verb="cancel")
    assert (refusal.status_code, "truncated" in refusal.text) == (400, True)
    post(client, f"{result_path(client, 'SELECT run_id FROM function_runs')}bulk/", verb="cancel")
    assert BulkAction.objects.get().total == MAX_ROWS


def test_an_unclear_or_foreign_scope_is_refused(client, environment):
    own = add_run(add_function(environment)).id
    foreign = add_run(add_function(Environment.objects.create(name="other"))).id
    for columns, cause in (
        (f"'{own}' AS id", "no run_id column"),
        ("NULL AS run_id", "Every run_id is NULL"),
        (f"'{own}' AS run_id, '{foreign}' AS run_id", "Several columns"),
        (f"'{foreign}' AS run_id", "no run with the id"),
    ):
        response = post(client, f"{result_path(client, f'SELECT {columns}')}bulk/", verb="replay")
        assert (response.status_code, cause in response.text) == (400, True)
    path = result_path(client, f"SELECT '{own}' AS run_id, '{own}' AS run_id")
    assert post(Client(), f"{path}bulk/", verb="replay").status_code == 404
    assert not BulkAction.objects.exists()
    assert post(client, f"{path}bulk/", verb="replay").status_code == 302
