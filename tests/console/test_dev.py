"""Starting, stopping and killing `stepwell dev`."""

import socket

import psutil
import pytest

from console.postgres import EmbeddedPostgres
from tests.support.sdk import SdkApp
from tests.support.server import Server, stepwell
from tests.support.waiting import wait_for


def all_gone(processes):
    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def test_ctrl_c_stops_everything_quietly_even_beside_the_users_own_modules(data_dir, tmp_path):
    for name in ("events", "engine", "console", "db"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('this is not Stepwell')")
    with Server("dev", "--data-dir", data_dir / ("long-" * 30) / "a b'é", cwd=tmp_path) as server:
        assert server.http.get("/health").json() == {"ready": True, "waiting_for": []}
        processes = server.processes()
        assert server.interrupt() == 0
        assert all_gone(processes)
        assert "Traceback" not in server.output


def test_a_role_or_the_database_that_dies_is_started_again_and_none_outlives_the_supervisor(migrated_dir):
    with Server("dev", "--data-dir", migrated_dir) as server, SdkApp(server, signing_key=None) as app:
        app.function()(lambda ctx: "ok")
        app.sync()
        for name in ("engine", "postgres"):
            victim = server.role(name)
            victim.kill()
            wait_for(lambda victim=victim: not victim.is_running())
            wait_for(lambda: server.http.post("/e/test", json={"name": "probe"}).status_code == 200)
            assert app.play("completed")["output"] == "ok"
        processes = server.processes()
        server.process.kill()
        wait_for(lambda: all_gone(processes))


def test_an_outside_database_can_be_used(migrated_dir):
    with (
        EmbeddedPostgres(migrated_dir) as outside,
        Server("dev", "--data-dir", migrated_dir / "own", "--database-url", outside.url) as server,
    ):
        event_id = stepwell("send", "hello", "--database-url", outside.url).stdout.strip()
        assert server.routed(event_id)["origin"] == "command_line"
        assert {path.name for path in (migrated_dir / "own").iterdir()} == {"address", "secret-key"}
        assert (migrated_dir / "own" / "secret-key").stat().st_mode & 0o777 == 0o600


def refusal(*arguments):
    result = stepwell(*arguments)
    assert result.returncode in (1, 2)
    assert "Traceback" not in result.stderr
    return result.stderr


def test_a_second_start_on_the_same_data_is_refused(server):
    assert "is in use by another Stepwell" in refusal("dev", "--data-dir", server.data_dir, "--port", 0)
    assert server.http.get("/health").status_code == 200


def test_a_port_in_use_is_named(data_dir):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: it is already in use" in refusal("dev", "--data-dir", data_dir, "--port", port)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "only on loopback"),
        (["-u", "localhost:8000"], "not a serve URL"),
        (["--retry-interval", "nan"], "--retry-interval"),
        (["--database-url", "nonsense"], "should look like"),
        (["--database-url", "postgresql:///x?host=/nonexistent"], "Cannot connect to the database"),
    ],
)
def test_a_bad_option_is_named(data_dir, options, cause):
    assert cause in refusal("dev", "--data-dir", data_dir, "--port", 0, *options)


def test_a_bad_signing_key_is_named(migrated_dir):
    assert "hex digits" in refusal("dev", "--data-dir", migrated_dir, "--port", 0, "--signing-key", "xyz")
