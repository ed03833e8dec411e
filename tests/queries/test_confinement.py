"""A query sees one environment's views and nothing else, writes nothing, and cannot hold the engine up."""

import sys
from operator import attrgetter

import psutil
import psycopg
import pytest

from access.models import Environment
from events.models import Event
from insights.queries import confinement, limits, readers
from insights.queries.cancelling import cancel_query
from insights.queries.errors import Busy, Cancelled, Off
from insights.queries.readers import reader_for
from insights.queries.running import run_query
from tests.support.history import add_function, add_run, add_step
from tests.support.queries import add_event, as_owner, error_of, rows_of, sleepers, sleeping_queries
from tests.support.waiting import wait_for

VIEWS = ("events", "function_runs", "function_steps", "step_attempts")


def fill(environment, word):
    """Every text that a view shows holds `word`."""
    event = add_event(environment, word, {"word": word})
    run = add_run(add_function(environment, word, word), event=event, output=f'"{word}"', error_message=word)
    add_step(run, word, output=f'"{word}"', model=word, attributes={"word": word})


@pytest.fixture
def other(environment):
    other = Environment.objects.create(name="secret")
    fill(other, "secret")  # first, so that a scan comes to its rows first
    fill(environment, "7")
    return other


def assert_denied(environment, *statements):
    """On the role's own connection, so that only PostgreSQL stands in the way."""
    with reader_for(environment, "", "UTC", limits.MAX_SECONDS) as reader:
        for statement in statements:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)


def test_each_view_shows_only_its_environment(environment, other):
    everything = " UNION ALL ".join(f"SELECT row::text FROM {view} row" for view in VIEWS)
    assert ["secret" in row for (row,) in rows_of(environment, everything)] == [False] * 4
    assert ["secret" in row for (row,) in rows_of(other, everything)] == [True] * 4


def test_a_condition_that_fails_on_another_environments_value_never_meets_it(environment, other):
    as_owner("ANALYZE events_event, runs_app, runs_function, runs_run, runs_attempt")
    probes = {
        "events": ["event_name", "data->>'word'"],
        "function_runs": ["app_id", "function_id", "error_message", "output #>> '{}'"],
        "function_steps": ["app_id", "function_id", "step_name", "attributes->>'word'"],
        "step_attempts": ["function_id", "model"],
    }
    counts = [f"(SELECT count(*) FROM {view} WHERE ({one})::int = 7)" for view in probes for one in probes[view]]
    assert rows_of(environment, f"SELECT {', '.join(counts)}") == [["1"] * len(counts)]
    assert "secret" in str(error_of(other, f"SELECT {counts[0]}"))


def test_no_other_table_or_view_can_be_read(environment, other):
    relations = as_owner(
        "SELECT format('%I.%I', nspname, relname) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE relkind IN ('r', 'v', 'p', 't', 'S') AND nspname <> 'insights'"
    )
    names = [name for (name,) in relations]
    expected = {"public.access_environment", "public.runs_run", "pgmq.meta", "insights_private.salt"}
    expected |= {f"pg_catalog.pg_{name}" for name in ("stats", "stat_activity", "class", "database", "roles", "locks")}
    assert expected <= set(names)
    assert_denied(environment, *(f"SELECT count(*) FROM {name}" for name in names))


def test_the_servers_state_and_our_own_functions_are_out_of_reach(environment, other):
    assert_denied(
        environment,
        "SELECT pg_stat_get_activity(NULL)",
        "SELECT pg_stat_get_backend_activity(1)",
        "SELECT pg_stat_get_live_tuples(1259)",
        "SELECT pg_database_size('postgres')",
        "SELECT pg_show_all_settings()",
        "SELECT current_setting('cluster_name')",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT ts_stat('SELECT NULL::tsvector')",
        "SELECT pgmq.list_queues()",
        f"SELECT insights_admin.admit_reader({other.id}, 'mine')",
        "SELECT insights_private.role_prefix()",
    )


def test_the_role_cannot_become_another(environment, other):
    installation = confinement.check(other)
    roles = (installation.reader(other), installation.role("owner"), installation.role("others"), installation.user)
    assert_denied(environment, *(f"SET ROLE {role}" for role in roles), f"SET SESSION AUTHORIZATION {roles[0]}")


def test_nothing_can_be_written_even_without_the_read_only_setting(environment, other):
    writes = [
        "DELETE FROM events",
        "UPDATE events SET event_name = 'x'",
        "SELECT * FROM events FOR UPDATE",
        "CREATE TABLE insights.copy AS SELECT 1",
        "SELECT lo_create(0)",
        "SELECT nextval(1)",
        "SELECT txid_current()",
        "SELECT pg_logical_emit_message(false, 'a', 'b')",
    ]
    assert_denied(environment, *(f"SET TRANSACTION READ WRITE; {write}" for write in writes))
    for write in (*writes, "WITH gone AS (DELETE FROM events RETURNING 1) SELECT 1", "COMMIT; DELETE FROM events"):
        error_of(environment, write)
    assert sorted(Event.objects.values_list("name", flat=True)) == ["7", "secret"]


def test_the_engines_locks_channels_and_connections_are_out_of_reach(environment):
    calls = as_owner("SELECT proname, pronargs FROM pg_proc WHERE proname ~ 'advisory.*_lock'")
    assert len(calls) >= 16
    assert_denied(
        environment,
        *(f"SELECT {name}({', '.join('1' * count)})" for name, count in calls),
        "SELECT (1::bigint).pg_advisory_lock",
        "SELECT pg_notify('stepwell_jobs', '')",
        "SELECT pg_terminate_backend(0)",
        "SELECT pg_cancel_backend(0)",
    )
    for statement in ("NOTIFY stepwell_jobs", "LISTEN stepwell_jobs", "LOCK events", "DO $$ BEGIN END $$"):
        assert "only reads" in str(error_of(environment, statement))


def test_the_time_and_row_limits_cannot_be_lifted(environment):
    assert "Permission denied" in str(error_of(environment, "SELECT set_config('statement_timeout', '0', false)"))
    assert "only reads" in str(error_of(environment, "SET statement_timeout = 0"))
    assert "several statements" in str(error_of(environment, "SET statement_timeout = 0; SELECT 1"))
    assert "Syntax error" in str(error_of(environment, "SELECT 1) AS result (c0) --"))
    endless = "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
    assert str(error_of(environment, endless, seconds=0.2)) == "The query was stopped at the time limit of 0.2 seconds."
    result = run_query(environment, "SELECT generate_series(1, 1000000000) LIMIT ALL --")
    assert (len(result.rows), result.truncated) == (limits.MAX_ROWS, True)


def test_a_query_has_one_process_and_bounded_files(environment):
    assert_denied(environment, "SET temp_file_limit = -1")
    with reader_for(environment, "", "UTC", limits.MAX_SECONDS) as reader:
        assert reader.execute("SHOW max_parallel_workers_per_gather").fetchone() == ("0",)
    spill = "WITH RECURSIVE n (t) AS (SELECT repeat('x', 1000000) UNION ALL SELECT t FROM n) SELECT count(*) FROM n"
    assert str(error_of(environment, spill)) == "The query is too large: it needs over 256 MB of temporary files."


def test_the_embedded_database_bounds_a_querys_memory_and_priority(environment):
    with sleepers(environment, "nap"):
        assert psutil.Process(*sleeping_queries()).nice() >= 10
    if sys.platform == "linux":
        assert "more memory" in str(error_of(environment, "SELECT length(repeat('x', 900000000))"))


def test_few_run_at_once_and_only_their_own_environment_cancels_them(environment, other, monkeypatch):
    monkeypatch.setattr("insights.queries.readers._SECONDS_IN_LINE", 0)
    with sleepers(environment, *"abcd") as errors:
        assert isinstance(error_of(environment, "SELECT 1"), Busy)
        assert rows_of(other, "SELECT 1") == [["1"]]
        cancel_query(other, "b")
        cancel_query(environment, "e")
        assert isinstance(error_of(environment, "SELECT 1", token="e"), Cancelled)  # it does not wait in line
        cancel_query(environment, "a")
        assert isinstance(errors[0].result(5), Cancelled)
        assert len(sleeping_queries()) == 3


@pytest.mark.parametrize("stage", ["make_conninfo", "psycopg.connect", "_restrain"])
def test_a_cancel_is_heeded_however_early_it_comes(environment, monkeypatch, stage):
    original = attrgetter(stage)(readers)

    def cancel_first(*arguments, **options):
        cancel_query(environment, "early")
        wait_for(lambda: not as_owner("SELECT FROM pg_stat_activity WHERE application_name ^@ 'Stepwell Insights'"))
        return original(*arguments, **options)

    monkeypatch.setattr(f"insights.queries.readers.{stage}", cancel_first)
    assert isinstance(error_of(environment, "SELECT 1", token="early"), Cancelled)


@pytest.mark.parametrize(
    "mishap",
    [
        "ALTER TABLE events_event DISABLE ROW LEVEL SECURITY",
        "ALTER VIEW insights.events OWNER TO CURRENT_USER",
        "GRANT USAGE ON SCHEMA public TO PUBLIC; GRANT EXECUTE ON FUNCTION pg_notify TO PUBLIC",
        "ALTER ROLE {reader} PASSWORD 'changed'",
        "DROP ROLE {reader}",
    ],
)
def test_what_is_undone_is_set_up_again_before_the_next_query(environment, other, mishap):
    as_owner(mishap.format(reader=confinement.check(environment).reader(environment)))
    assert rows_of(environment, "SELECT event_name FROM events") == [["7"]]
    assert_denied(environment, "SELECT pg_notify('a', 'b')", "SELECT public.step_label('a')")


def test_a_refused_login_blames_pg_hba_only_when_it_is_the_cause(environment):
    installation = confinement.check(environment)
    assert installation.login_rule in str(readers._refusal(installation, 'no pg_hba.conf entry for host "db"'))
    assert "pg_hba" not in str(readers._refusal(installation, "sorry, too many clients already"))


def test_it_is_off_while_an_administrator_has_widened_it(environment, other):
    reader = confinement.check(environment).reader(environment)
    for widen, undo in (
        (f"GRANT pg_read_all_data TO {reader}", f"REVOKE pg_read_all_data FROM {reader}"),
        ("CREATE POLICY wide ON events_event USING (true)", "DROP POLICY wide ON events_event"),
    ):
        as_owner(widen)
        try:
            assert isinstance(error_of(environment, "SELECT event_name FROM events"), Off)
        finally:
            as_owner(undo)
    assert rows_of(environment, "SELECT event_name FROM events") == [["7"]]
