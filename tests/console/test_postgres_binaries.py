import subprocess
import sys

import psycopg
import pytest

from console.postgres import EmbeddedPostgres, PostgresError, binaries, download
from console.postgres.account import Account

DOWNLOADER = """
import pathlib, sys
from console.postgres import account, binaries

binaries.home = lambda: pathlib.Path(sys.argv[1])
binaries.machine_bin_dirs = list
print(binaries.find_binaries(account.Account.choose(), None))
"""


@pytest.fixture
def home(scratch, monkeypatch):
    """An empty home on a machine that has no PostgreSQL."""
    directory = scratch / "my home"
    monkeypatch.setattr(binaries, "home", lambda: directory)
    monkeypatch.setattr(binaries, "machine_bin_dirs", list)
    return directory


def program(path, output):
    path.parent.mkdir(exist_ok=True)
    path.parent.chmod(0o755)
    path.write_text(f"#!/bin/sh\necho '{output}'\n")
    path.chmod(0o755)


def installation(bin_dir, version):
    for name in ("postgres", "initdb"):
        program(bin_dir / name, f"{name} (PostgreSQL) {version}")
    return bin_dir


def test_a_new_cluster_takes_the_first_usable_server_and_an_old_one_its_own_major(scratch, monkeypatch):
    bin_dirs = [installation(scratch / version, version) for version in ("14.9", "18.1", "16.2", "15.4")]
    (scratch / "18.1/postgres").chmod(0o600)
    monkeypatch.setattr(binaries, "machine_bin_dirs", lambda: [scratch / "missing", *bin_dirs])
    assert binaries.find_binaries(Account.choose(), None) == scratch / "16.2"
    assert binaries.find_binaries(Account.choose(), 15) == scratch / "15.4"


def test_the_search_begins_with_path_and_ends_with_pg_config(scratch, monkeypatch):
    program(installation(scratch / "bin", "16.2") / "pg_config", "/opt/postgresql/bin")
    monkeypatch.setenv("PATH", str(scratch / "bin"))
    first, *_, last = binaries.machine_bin_dirs()
    assert (first, str(last)) == (scratch / "bin", "/opt/postgresql/bin")


def test_two_processes_share_one_download_and_it_runs(home, scratch):
    command = [sys.executable, "-c", DOWNLOADER, home]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "umask": 0o077}
    processes = [subprocess.Popen(command, **options) for _ in range(2)]
    answers, progress = zip(*(process.communicate() for process in processes), strict=True)
    assert answers == (f"{home}/postgresql/17/bin\n",) * 2, progress
    assert "".join(progress).count("Downloading PostgreSQL 17") == 1
    assert list(home.glob("*/*")) == [home / "postgresql/17"]

    with EmbeddedPostgres(scratch / "data") as postgres, psycopg.connect(postgres.url) as connection:
        assert connection.info.server_version // 10_000 == 17
        connection.execute("CREATE EXTENSION pg_trgm; SET timezone = 'Europe/Paris'")


def test_a_failed_download_of_the_clusters_major_is_explained_and_leaves_nothing(home, scratch, monkeypatch):
    monkeypatch.setattr(download, "CHANNEL", (scratch / "no-channel").as_uri())
    cluster = scratch / "data/postgres/cluster"
    cluster.mkdir(parents=True)
    (cluster / "PG_VERSION").write_text("16\n")
    explanation = r"Cannot download PostgreSQL 16 .*--database-url"
    with pytest.raises(PostgresError, match=explanation), EmbeddedPostgres(scratch / "data"):
        pass
    assert not any(home.glob("*/*"))


def test_a_damaged_download_is_explained(home):
    (home / "postgresql/17").mkdir(parents=True)
    with pytest.raises(PostgresError, match="Delete that directory"):
        binaries.find_binaries(Account.choose(), None)
