"""What a process checks before it uses a database."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import click
import psycopg
import pytest
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from access.keys import forget_keyring, keyring, use_option_keys
from console import startup
from console.cli.server import serving
from console.doctor import installation
from console.lost_key import forget_key, require_signing_keys
from console.paths import find_secret_key
from console.stamp import DEV, PRODUCTION, Stamp
from events.models import Webhook
from tests.support.engine import function
from tests.support.realtime import own_database_url
from tests.support.server import stepwell
from tests.support.waiting import wait_for

HISTORY = "SELECT app, name FROM django_migrations ORDER BY id"
LAPTOP = "SELECT FROM pg_stat_activity WHERE application_name ~ '@laptop'"


@pytest.fixture
def database(transactional_db, monkeypatch):
    """The tests' own database, as a starting process holds it. `migrations` counts the times it would be migrated."""
    with startup.connect(own_database_url()) as database, database.transaction(force_rollback=True):
        database.migrations = []
        monkeypatch.setattr("django.core.management.call_command", lambda name, **_: database.migrations.append(name))
        monkeypatch.setattr("insights.queries.confinement.prepare", lambda: None)
        yield database


def pretend(monkeypatch, pending):
    monkeypatch.setattr(startup, "read_schema", lambda: startup.Schema([], pending))


def refusal(database, mode, key="key"):
    before = Stamp.read(database)
    with pytest.raises(click.ClickException) as error:
        startup.prepare_database(database, mode, key)
    assert (Stamp.read(database), database.migrations) == (before, [])
    return error.value.message


def test_processes_that_start_together_migrate_once(empty_database):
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


@pytest.mark.parametrize("mode", [DEV, PRODUCTION, None])
def test_a_newer_database_is_refused(database, mode):
    with transaction.atomic():
        MigrationRecorder.Migration.objects.filter(name="0002_stamp").update(name="9999_future")
        assert "newer Stepwell: this one does not know its migration console.9999_future" in refusal(database, mode)
        transaction.set_rollback(True)


def test_production_keeps_to_its_mode_and_key(database, monkeypatch):
    startup.prepare_database(database, PRODUCTION, "key")
    assert "key" not in Stamp.read(database).key_fingerprint
    pretend(monkeypatch, pending=["runs.9999_next"])
    assert "`stepwell start` has" in refusal(database, DEV)
    assert "not the database's secret key" in refusal(database, PRODUCTION, "another")
    assert "secret key is missing" in refusal(database, PRODUCTION, "")

    startup.prepare_database(database, PRODUCTION, "key")
    assert database.migrations == ["migrate"]


def test_dev_takes_any_key_and_start_takes_over_once_dev_has_stopped(database, engine, environment, settings):
    engine.register(function())
    use_option_keys(environment, "event-key", "abcd")
    Webhook.objects.create(environment=environment, label="Shop", digest="1", url_issued_at=timezone.now())
    for key in ("lost", "another"):
        assert startup.prepare_database(database, DEV, key) == Stamp.of(DEV, key)

    with psycopg.connect(own_database_url(), application_name="stepwell engine 1@laptop"):
        assert "Stop it first" in refusal(database, PRODUCTION)
    assert environment.keys.count() == 2
    wait_for(lambda: not connection.cursor().execute(LAPTOP).rowcount)
    assert startup.prepare_database(database, PRODUCTION, "key") == Stamp.of(PRODUCTION, "key")
    assert (environment.keys.count(), Webhook.objects.live().count()) == (0, 0)
    engine.send()
    assert engine.claim() == []
    settings.DEV_MODE, settings.DEFAULT_ENVIRONMENT = False, "production"
    require_signing_keys()
    assert {finding.level for finding in (*installation.check_keys(), *installation.check_apps())} == {"ok", "warning"}

    use_option_keys(environment, "made-by-an-admin", None)
    startup.prepare_database(database, PRODUCTION, "key")
    assert environment.keys.count() == 1


def test_after_a_lost_key_no_engine_starts_and_no_key_is_made_until_one_is_given(engine, environment, settings):
    def start(*roles, signing_key=None):
        serving._add_keys(environment, SimpleNamespace(roles=roles, event_key=None, signing_key=signing_key))
        return keyring().signing_key(environment.id)

    settings.DEV_MODE, settings.DEFAULT_ENVIRONMENT = False, "production"  # and an admin has made one named dev
    assert start("web", "engine")
    engine.register(function())
    forget_key()
    forget_keyring()
    assert start("web", "worker") is None
    assert "dev has no signing key" in str([one for one in installation.check_keys() if one.level == "problem"])
    with pytest.raises(click.ClickException, match="no signing key for the apps of dev"):
        start("web", "engine")
    assert start("web", "engine", signing_key="abcd") == "abcd"


def test_a_terminal_command_needs_no_key_and_never_migrates_production(database, monkeypatch):
    startup.prepare_database(database, PRODUCTION, "key")
    assert startup.prepare_database(database, None, "") == Stamp.of(PRODUCTION, "key")
    pretend(monkeypatch, pending=["runs.9999_next"])
    assert "older Stepwell" in refusal(database, None)

    Stamp.of(DEV, "key").write(database)
    startup.prepare_database(database, None, "")
    assert database.migrations == ["migrate"]


def test_the_secret_key_is_made_once_and_read_as_an_editor_saves_it(transactional_db, tmp_path, monkeypatch):
    monkeypatch.delenv("STEPWELL_SECRET_KEY", raising=False)
    url = own_database_url()
    with monkeypatch.context() as used:
        used.setattr(Stamp, "read", lambda _: Stamp.of(PRODUCTION, "mislaid"))
        assert (startup.secret_key(tmp_path, url), list(tmp_path.iterdir())) == ("", [])
    assert find_secret_key(tmp_path) == ""
    key = startup.secret_key(tmp_path, url)
    assert startup.save_secret_key(tmp_path, "of a process that also found none") == key
    assert (tmp_path / "secret-key").stat().st_mode & 0o777 == 0o600
    (tmp_path / "secret-key").write_text(f"{key}\r\n")
    assert startup.secret_key(tmp_path, url) == key
    monkeypatch.setenv("STEPWELL_SECRET_KEY", "given")
    assert startup.secret_key(tmp_path, url) == "given"
