"""What a process checks before it uses a database."""

from concurrent.futures import ThreadPoolExecutor

import click
import psycopg
import pytest

from console import startup
from console.stamp import DEV, PRODUCTION, Stamp
from tests.support.realtime import own_database_url
from tests.support.server import stepwell
from tests.support.waiting import wait_for

HISTORY = "SELECT app, name FROM django_migrations ORDER BY id"


@pytest.fixture
def database(transactional_db, monkeypatch):
    """The tests' own database, as a starting process holds it. `migrations` counts the times it would be migrated."""
    with startup.connect(own_database_url()) as database, database.transaction(force_rollback=True):
        database.migrations = []
        monkeypatch.setattr("django.core.management.call_command", lambda name, **_: database.migrations.append(name))
        monkeypatch.setattr("insights.queries.confinement.prepare", lambda: None)
        yield database


def pretend(monkeypatch, unknown=(), pending=()):
    monkeypatch.setattr(startup, "read_schema", lambda: startup.Schema(list(unknown), list(pending)))


def refusal(database, mode, key="key"):
    before = Stamp.read(database)
    with pytest.raises(click.ClickException) as error:
        startup.prepare_database(database, mode, key)
    assert (Stamp.read(database), database.migrations) == (before, [])
    return error.value.message


def test_processes_that_start_together_migrate_once_and_refuse_a_newer_database(empty_database):
    url = empty_database()
    with psycopg.connect(url, autocommit=True) as database, ThreadPoolExecutor() as pool:
        database.execute("SELECT pg_advisory_lock(%s)", [startup.MIGRATION_LOCK])
        commands = [pool.submit(stepwell, "runs", "list", "--database-url", url) for _ in range(2)]
        waiting = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        wait_for(lambda: database.execute(waiting).rowcount == 2, 60)
        assert database.execute("SELECT to_regclass('django_migrations')").fetchone() == (None,)
        database.execute("SELECT pg_advisory_unlock_all()")
        assert all("no environment" in command.result().stderr for command in commands)
        history = database.execute(HISTORY).fetchall()
        assert len(history) == len(set(history)) > 10

        database.execute("UPDATE django_migrations SET name = '9999_future' WHERE name = '0002_stamp'")
        history = database.execute(HISTORY).fetchall()
        refused = stepwell("runs", "list", "--database-url", url)
        assert refused.returncode == 1
        assert "newer Stepwell: this one does not know its migration console.9999_future" in refused.stderr
        assert database.execute(HISTORY).fetchall() == history


@pytest.mark.parametrize("mode", [DEV, PRODUCTION])
def test_a_server_refuses_a_newer_database(database, monkeypatch, mode):
    pretend(monkeypatch, unknown=["runs.9999_future"], pending=["runs.0001_initial"])
    assert "newer Stepwell" in refusal(database, mode)


@pytest.mark.parametrize(
    ("first", "second", "cause"), [(PRODUCTION, DEV, "`stepwell start` has"), (DEV, PRODUCTION, "`stepwell dev` has")]
)
def test_a_database_keeps_to_the_mode_and_key_of_its_first_server(database, monkeypatch, first, second, cause):
    startup.prepare_database(database, first, "key")
    assert "key" not in Stamp.read(database).key_fingerprint
    pretend(monkeypatch, pending=["runs.9999_next"])
    assert cause in refusal(database, second)
    assert "not the database's secret key" in refusal(database, first, "another")
    assert "secret key is missing" in refusal(database, first, "")

    startup.prepare_database(database, first, "key")
    assert database.migrations == ["migrate"]


def test_a_terminal_command_needs_no_key_and_never_migrates_production(database, monkeypatch):
    startup.prepare_database(database, PRODUCTION, "key")
    assert startup.prepare_database(database, None, "") == Stamp.of(PRODUCTION, "key")
    pretend(monkeypatch, pending=["runs.9999_next"])
    assert "older Stepwell" in refusal(database, None)

    Stamp.of(DEV, "key").write(database)
    startup.prepare_database(database, None, "")
    assert database.migrations == ["migrate"]


def test_the_secret_key_is_made_once_and_read_as_an_editor_saves_it(tmp_path, monkeypatch):
    monkeypatch.delenv("STEPWELL_SECRET_KEY", raising=False)
    assert startup.find_secret_key(tmp_path) == ""
    key = startup.secret_key(tmp_path)
    assert (tmp_path / "secret-key").stat().st_mode & 0o777 == 0o600
    (tmp_path / "secret-key").write_text(f"{key}\r\n")
    assert startup.secret_key(tmp_path) == key
    monkeypatch.setenv("STEPWELL_SECRET_KEY", "given")
    assert startup.secret_key(tmp_path) == "given"
