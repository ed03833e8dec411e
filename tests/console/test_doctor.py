"""The findings that need no server. `test_start.py` runs the command itself."""

import psycopg
from django.db import connection, transaction

from access.keys import add_key
from access.models import Environment
from console.doctor import installation
from console.doctor.database import check_server, judge_clock, judge_connections
from insights.queries import confinement


def problems(findings):
    return [finding.message for finding in findings if finding.level == "problem"]


def test_commits_that_a_crash_can_lose_are_a_problem(django_db_modify_db_settings):
    with psycopg.connect(django_db_modify_db_settings.url) as database:
        database.execute("SET synchronous_commit = on")
        assert not any("synchronous_commit" in message for message in problems(check_server(database)))
        database.execute("SET synchronous_commit = off")
        assert any(message.startswith("synchronous_commit is off") for message in problems(check_server(database)))


def test_connections_and_clocks_are_judged_by_degree():
    assert [judge_connections(used, 100).level for used in (79, 80, 100)] == ["ok", "warning", "problem"]
    assert [judge_clock(seconds).level for seconds in (1, 2, 60)] == ["ok", "warning", "problem"]


def test_production_needs_both_kinds_of_key(db, settings):
    settings.DEV_MODE, settings.DEFAULT_ENVIRONMENT = False, "production"
    production = Environment.objects.create(name="production")
    add_key(production, "event", "a-key")
    assert [message.partition(",")[0] for message in problems(installation.check_keys())] == [
        "production has no signing key"
    ]
    add_key(production, "signing", "abcd")
    assert problems(installation.check_keys()) == []


def test_a_gap_in_insights_is_reported_and_left_alone(environment):
    confinement.check(environment)
    assert problems(installation.check_insights()) == []
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("ALTER TABLE runs_run DISABLE ROW LEVEL SECURITY")
        for _ in range(2):
            assert problems(installation.check_insights())[0].startswith("Insights is off, because")
        transaction.set_rollback(True)
