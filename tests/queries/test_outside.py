"""Insights on a database that someone else administers, and after a restore."""

import json
import re
import subprocess

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from console.postgres.account import Account
from console.postgres.binaries import find_binaries
from tests.support.server import stepwell

NAMES = "SELECT event_name FROM events"
ADD_ENVIRONMENT = """
WITH added AS (INSERT INTO access_environment (name, created_at) VALUES ('{}', now()) RETURNING id, name)
INSERT INTO events_event (id, environment_id, received_at, ts, name, origin, payload, data)
SELECT name, id, now(), 0, 'in-' || name, 'sample', '1', '1' FROM added
"""


def ask(url, environment):
    return stepwell("sql", NAMES, "--format", "json", "--environment", environment, "--database-url", url)


def test_it_is_off_until_an_administrator_runs_its_sql_and_it_survives_a_restore(django_db_modify_db_settings):
    postgres = django_db_modify_db_settings
    with psycopg.connect(postgres.url, autocommit=True) as cluster:
        cluster.execute("""CREATE ROLE "The Owner's" LOGIN PASSWORD 'one'""")
        cluster.execute("CREATE ROLE analyst LOGIN PASSWORD 'one'; CREATE ROLE gateway LOGIN NOINHERIT PASSWORD 'one'")
        cluster.execute("""CREATE DATABASE "Our Runs" OWNER "The Owner's" """)
        cluster.execute("CREATE DATABASE restored")
        account, major = (
            Account.choose(postgres.data_dir / "postgres" / "cluster"),
            cluster.info.server_version // 10_000,
        )
    admin_url, restored_url = (make_conninfo(postgres.url, dbname=name) for name in ("Our Runs", "restored"))
    url = make_conninfo(admin_url, user="The Owner's", password="one")

    def run(url, sql, **login):
        with psycopg.connect(url, **login) as database:
            cursor = database.execute(sql)
            return cursor.description and cursor.fetchone()

    assert "no environment" in ask(url, "first").stderr
    run(url, ADD_ENVIRONMENT.format("first") + "; GRANT SELECT ON events_event TO analyst, gateway")
    off = ask(url, "first")
    message, script = off.stderr.split("\n\n", 1)
    assert (off.returncode, off.stdout) == (1, "")
    assert "Insights is off" in message
    assert re.search(r'^-- +local "Our Runs" \+stepwell_\d+_readers scram-sha-256$', script, re.MULTILINE)
    with pytest.raises(psycopg.Error, match="Run this as a superuser"):
        run(url, script)
    with pytest.raises(psycopg.Error, match="Run this in the database Our Runs"):
        run(restored_url, script)
    run(admin_url, script * 2)

    run(url, ADD_ENVIRONMENT.format("later"))
    assert json.loads(ask(url, "later").stdout)["rows"] == [["in-later"]]
    may_lock = "SELECT has_function_privilege('public', 'pg_advisory_lock(bigint)', 'EXECUTE')"
    assert [run(admin_url, may_lock), run(restored_url, may_lock)] == [(False,), (True,)]
    usual = "SELECT set_config('jit', 'off', false), (SELECT count(*) > 0 FROM pg_class), count(*) FROM events_event"
    assert [run(url, usual, user=user) for user in ("analyst", "gateway")] == [("off", True, 2)] * 2

    programs = find_binaries(account, major)
    dump = subprocess.run([programs / "pg_dump", "-Fc", "-d", url], capture_output=True, check=True).stdout
    restore = [programs / "pg_restore", "--no-owner", "--no-acl", "--single-transaction", "-d", restored_url]
    subprocess.run(restore, input=dump, check=True)
    assert json.loads(ask(restored_url, "later").stdout)["rows"] == [["in-later"]]
    assert run(restored_url, may_lock) == (False,)

    # The copy has roles of its own, and shows nothing to the original's even where they are let in.
    prefix = re.search(r"stepwell_\d+_", script)[0]
    run(restored_url, f"GRANT USAGE ON SCHEMA insights TO {prefix}readers; GRANT SELECT ON insights.events TO PUBLIC")
    (later,) = run(url, "SELECT id FROM access_environment WHERE name = 'later'")
    for address, seen in ((admin_url, 1), (restored_url, 0)):
        with psycopg.connect(address) as database:
            database.execute(f"SET SESSION AUTHORIZATION {prefix}reader_{later}")
            assert database.execute("SELECT count(*) FROM insights.events").fetchone() == (seen,)
