"""`stepwell backup` and `restore` beside a running server, and the way out of a lost key."""

import json
from zipfile import ZipFile

import click
import psycopg
import pytest

from console.backups import open_backup, write_backup
from console.postgres import database_url
from console.stamp import DEV, Stamp
from tests.support.server import stepwell

TABLES = "SELECT FROM pg_tables WHERE schemaname = 'public'"


@pytest.fixture(scope="module")
def backup(server, tmp_path_factory):
    file = tmp_path_factory.mktemp("backups") / "backup.zip"
    server.routed(server.send("backed-up", {"id": 2**63 - 1, "text": "\0"}))
    assert stepwell("backup", file, "--data-dir", server.data_dir).stderr == ""
    return file


def restore(file, url):
    with open_backup(file) as saved:
        saved.restore(url)


def test_a_backup_is_private_holds_the_key_and_replaces_nothing(server, backup):
    assert (backup.stat().st_mode & 0o777, list(backup.parent.iterdir())) == (0o600, [backup])
    key, url = (server.data_dir / "secret-key").read_text(), database_url(server.data_dir)
    assert ZipFile(backup).read("secret-key").decode() == key
    for given_key, file, cause in [
        (key, backup, "exists already"),
        (key, backup.parent / "missing" / "new.zip", "No such file or directory"),
        ("", backup.with_name("new.zip"), "secret key is missing"),
        ("wrong", backup.with_name("new.zip"), "not the database's secret key"),
    ]:
        with pytest.raises(click.ClickException, match=cause):
            write_backup(url, given_key, file)
    assert list(backup.parent.iterdir()) == [backup]

    with pytest.raises(click.ClickException, match="already has tables"):
        restore(backup, url)


def test_a_damaged_backup_restores_nothing(backup, empty_database, tmp_path):
    url, whole = empty_database(), backup.read_bytes()
    place = len(whole) - 1_000
    for content in (b"", whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
        (tmp_path / "damaged.zip").write_bytes(content)
        with pytest.raises(click.ClickException, match="is damaged"):
            restore(tmp_path / "damaged.zip", url)
    with psycopg.connect(url) as database:
        assert database.execute(TABLES).rowcount == 0


def test_an_outside_databases_owner_can_restore_back_up_and_get_past_a_lost_key(backup, empty_database, tmp_path):
    url = empty_database(owned=True)
    restore(backup, url)
    write_backup(url, ZipFile(backup).read("secret-key").decode(), tmp_path / "again.zip")
    restore(tmp_path / "again.zip", url := empty_database())

    # With no secret key, and with roles that this cluster has never had.
    elsewhere = ("--database-url", url, "--data-dir", tmp_path)
    asked = stepwell(
        "sql", "SELECT data->>'id' FROM events WHERE event_name = 'backed-up'", "--format=json", *elsewhere
    )
    assert json.loads(asked.stdout)["rows"] == [[str(2**63 - 1)]]

    with psycopg.connect(url, autocommit=True) as database:
        assert (
            database.execute("SELECT payload FROM events_event WHERE name = 'backed-up'").fetchone()[0].count("u0000")
        )
        assert Stamp.read(database).key_problem("new")
        assert stepwell("forget-secret-key", *elsewhere, input="y\n").returncode == 0
        assert Stamp.read(database) == Stamp(DEV, None)
        kinds = {kind for (kind,) in database.execute("SELECT kind FROM access_key")}
        assert ("event" in kinds, "signing" in kinds) == (True, False)
