"""The supervisor's decisions, and the waits before it starts."""

import multiprocessing
import os
import signal
import time
from types import SimpleNamespace

import pytest

from console import postgres
from console.cli import target
from console.cli.server import databases
from console.supervision import supervisor
from console.supervision.roles import Role
from console.supervision.supervisor import Backoff, Supervisor
from tests.support.waiting import wait_for


def test_the_pause_doubles_with_early_deaths_and_is_forgotten_after_a_steady_run():
    backoff = Backoff(started_at=100)
    assert [backoff.after_death(101) for _ in range(8)] == [0, 1, 2, 4, 8, 16, 30, 30]
    assert [backoff.after_death(now) for now in (200, 101)] == [0, 1]


def test_a_role_whose_pulse_stops_is_killed_and_started_again(monkeypatch, caplog):
    def hang(role, pulses, _sockets):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        pulses.of[role.name].is_ready = True
        time.sleep(60)
        os._exit(0)

    monkeypatch.setattr(supervisor, "run_role", hang)
    monkeypatch.setattr(supervisor, "_PROCESSES", multiprocessing.get_context("fork"))
    monkeypatch.setattr(supervisor.gc, "freeze", lambda: None)
    watching = Supervisor([Role("engine")], [], stop_timeout=0)
    try:
        watching.tend(0)
        watching.tend(59)
        watching.pulses.of["engine"].beats += 1
        watching.tend(59)
        watching.tend(59)
        assert caplog.text == ""
        watching.tend(1)
        assert "has hung for 60 s" in caplog.text
        wait_for(lambda: watching.tend(0) or "status -9; starting it again now" in caplog.text)
        wait_for(lambda: not watching.pulses.unready())
    finally:
        watching.stop(lambda _deadline: None)
    assert multiprocessing.active_children() == []


def test_a_database_that_is_not_up_yet_is_waited_for(django_db_modify_db_settings, tmp_path, monkeypatch, caplog):
    url = django_db_modify_db_settings.url
    socket_dir, late = url.split("host=")[1].split("&")[0], tmp_path / "late"
    pauses = []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 3:
            late.symlink_to(socket_dir)

    monkeypatch.setattr(databases, "time", SimpleNamespace(sleep=pause))
    databases.wait_for_database(url.replace(socket_dir, str(late)))
    assert len(pauses) == 3
    assert caplog.messages == [f"Waiting for PostgreSQL at {late}, port 5432"]


@pytest.mark.parametrize(
    ("there", "running", "chosen"),
    [
        ([], [], "dev"),
        (["production"], [], "production"),
        (["dev", "production"], [], "dev"),
        (["dev", "production"], ["production"], "production"),
        (["dev", "production"], ["dev", "production"], "dev"),
    ],
)
def test_the_data_that_a_terminal_command_finds(tmp_path, monkeypatch, there, running, chosen):
    for name in there:
        (tmp_path / name).mkdir()
    monkeypatch.setattr(postgres, "home", lambda: tmp_path)
    monkeypatch.setattr(postgres, "database_url", lambda directory: "url" if directory.name in running else None)
    assert target.default_data_dir() == tmp_path / chosen
    assert target.installed_data_dir() == tmp_path / ("production" if "production" in there else "dev")
