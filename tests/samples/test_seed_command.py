"""`stepwell seed`, as a user runs it."""

import signal
import subprocess

import psycopg
import pytest
from click.testing import CliRunner

from console import postgres
from console.cli import main
from tests.samples.test_seeding import breaches
from tests.support.server import STEPWELL, environment_without_settings
from tests.support.waiting import wait_for


def count_runs(data_dir):
    if not (url := postgres.database_url(data_dir)):
        return 0
    try:
        with psycopg.connect(url) as database:
            return database.execute("SELECT count(*) FROM runs_run").fetchone()[0]
    except psycopg.Error:  # not started or not migrated yet
        return 0


def test_ctrl_c_on_a_new_data_directory_leaves_whole_runs(data_dir):
    command = [STEPWELL, "seed", "--runs", "1,000,000", "--data-dir", data_dir]
    with subprocess.Popen(command, env=environment_without_settings(), stderr=subprocess.PIPE, text=True) as seed:
        try:
            wait_for(lambda: count_runs(data_dir), 90)
        finally:
            seed.send_signal(signal.SIGINT)
        said = seed.stderr.read()
    assert postgres.database_url(data_dir) is None
    with postgres.EmbeddedPostgres(data_dir) as server, psycopg.connect(server.url) as database:
        assert said == f"Error: Stopped. {count_runs(data_dir):,} whole runs were added, oldest first.\n"
        assert breaches(database) == []


@pytest.mark.parametrize("count", ["0", "-5", "many", "1.5", "", "9" * 5000])
def test_a_bad_count_is_refused_before_anything_is_made(data_dir, count):
    result = CliRunner().invoke(main, ["seed", "--runs", count, "--data-dir", str(data_dir)])
    assert result.exit_code == 2
    assert "is not a whole number from 1 to 100,000,000" in result.stderr
    assert not data_dir.exists()
