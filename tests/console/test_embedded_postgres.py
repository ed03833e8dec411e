import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from console.postgres import DataDirInUse, EmbeddedPostgres, PostgresError, binaries, database_url, home, log
from console.postgres.account import Account, is_root
from tests.support.directories import scratch_directory

OWNER = """
import os, pathlib, select, signal, sys
from console.postgres import EmbeddedPostgres

signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\\n"))
with EmbeddedPostgres(pathlib.Path(sys.argv[1])) as postgres:
    if os.fork() == 0:  # a child that outlives its parent
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.stdin.read()
        os._exit(0)
    print(postgres.url, flush=True)
    # In short waits: a signal that comes just before a blocking read is not handled until that read returns.
    while not select.select([0], [], [], 0.05)[0]:
        pass
"""


@pytest.fixture(scope="module", autouse=True)
def bin_dir():
    """Put a server on PATH, so that a machine without one downloads it once, and not into the real home."""
    with scratch_directory() as directory, pytest.MonkeyPatch.context() as patch:
        patch.setattr(binaries, "home", lambda: directory)
        found = binaries.find_binaries(Account.choose(), None)
        patch.setenv("PATH", str(found), prepend=os.pathsep)
        yield found


@pytest.fixture(scope="module")
def template():
    with scratch_directory() as directory:
        with EmbeddedPostgres(directory / "data") as postgres:
            execute(postgres.url, "CREATE TABLE notes AS SELECT 'kept' AS note")
        yield directory / "data"


@pytest.fixture
def data_dir(template, scratch):
    """A stopped cluster with one note in it."""
    subprocess.run(["cp", "-a", template, scratch / "data"], check=True)
    return scratch / "data"


@pytest.fixture
def postgres(data_dir):
    with EmbeddedPostgres(data_dir) as server:
        yield server


@contextmanager
def owner_process(data_dir):
    command = [sys.executable, "-c", OWNER, data_dir]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        yield process


def execute(url, statement, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def notes(url):
    return [note for (note,) in execute(url, "SELECT note FROM notes")]


def notes_after_a_start(data_dir):
    with EmbeddedPostgres(data_dir) as postgres:
        return notes(postgres.url)


def pid_file(data_dir):
    return data_dir / "postgres/cluster/postmaster.pid"


def postmaster(data_dir):
    return psutil.Process(int(pid_file(data_dir).read_text().split()[0]))


def watcher(url):
    """The shell that stops PostgreSQL when its owner dies."""
    marks = {"stepwell-tether", str(socket_dir(url))}
    (process,) = (each for each in psutil.process_iter(["cmdline"]) if marks <= set(each.info["cmdline"] or ()))
    return process


def socket_dir(url):
    return Path(conninfo_to_dict(url)["host"])


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def kill(*processes):
    for process in processes:
        process.kill()
    wait_until(lambda: all(has_ended(process) for process in processes))


class TestRunning:
    def test_first_start_copes_with_an_awkward_path_umask_and_environment(self, scratch, monkeypatch):
        data_dir = scratch.joinpath(*['it\'s "données", $HOME 100% ' + "x" * 80] * 3)
        for name, value in {"LANG": "xx_XX.bad", "LC_ALL": "POSIX", "PGPORT": "1", "TZ": "Asia/Tokyo"}.items():
            monkeypatch.setenv(name, value)
        with ExitStack() as stack:
            stack.callback(os.umask, os.umask(0o077))
            url = stack.enter_context(EmbeddedPostgres(data_dir)).url
            assert database_url(data_dir) == url
            facts = "current_database(), getdatabaseencoding(), current_setting('timezone'), lower('É'), 'Z' < 'a'"
            assert execute(url, f"SELECT {facts}") == [("stepwell", "UTF8", "UTC", "é", True)]

    def test_settings_are_given_at_each_start(self, data_dir):
        expected = {
            "shared_buffers": "256MB",
            "max_wal_size": "2GB",
            "jit": "off",
            "random_page_cost": "1.1",
            "autovacuum_naptime": "10s",
            "max_connections": "200",
            "fsync": "on",
            "synchronous_commit": "on",
            "listen_addresses": "",
        }
        (data_dir / "postgres/cluster/postgresql.conf").write_text("fsync = off\n")
        with EmbeddedPostgres(data_dir) as postgres:
            assert {name: execute(postgres.url, f"SHOW {name}")[0][0] for name in expected} == expected

    def test_only_the_password_opens_the_database(self, postgres, data_dir):
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(postgres.url, password="wrong")
        assert execute(postgres.url, "SELECT DISTINCT auth_method FROM pg_hba_file_rules") == [("scram-sha-256",)]
        assert mode(data_dir / "postgres/password") == 0o600
        assert mode(socket_dir(postgres.url)) == 0o700
        assert 0 not in postmaster(data_dir).uids()

    def test_leaving_ends_open_sessions_and_leaves_nothing_behind(self, data_dir):
        with EmbeddedPostgres(data_dir) as postgres:
            session = psycopg.connect(postgres.url)
            processes = [postmaster(data_dir), *postmaster(data_dir).children()]
            shell = watcher(postgres.url)
        session.close()
        assert all(has_ended(process) for process in processes)
        wait_until(lambda: has_ended(shell))
        assert not socket_dir(postgres.url).exists()
        assert not pid_file(data_dir).exists()
        assert database_url(data_dir) is None

    def test_no_url_where_no_server_has_run(self, scratch):
        (scratch / "file").touch()
        assert [database_url(path) for path in (scratch, scratch / "missing", scratch / "file")] == [None] * 3
        assert list(scratch.iterdir()) == [scratch / "file"]

    def test_a_copied_pid_file_does_not_lead_to_the_original_server(self, postgres, data_dir, scratch):
        pid_file(scratch / "copy").parent.mkdir(parents=True)
        shutil.copy(pid_file(data_dir), pid_file(scratch / "copy"))
        assert database_url(scratch / "copy") is None

    def test_a_backup_restored_without_its_owners_starts(self, data_dir, scratch):
        shutil.copytree(data_dir, scratch / "restored")
        assert notes_after_a_start(scratch / "restored") == ["kept"]

    def test_ctrl_c_reaches_only_the_owner(self, data_dir):
        with owner_process(data_dir) as owner:
            url = owner.stdout.readline().strip()
            os.killpg(owner.pid, signal.SIGINT)
            assert owner.stdout.readline() == "interrupted\n"
            assert os.getsid(postmaster(data_dir).pid) != os.getsid(owner.pid)
            assert notes(url) == ["kept"]

    @pytest.mark.parametrize(("uid", "expected"), [(0, "/var/lib/stepwell"), (1000, "/data/stepwell")])
    def test_home_depends_on_the_user(self, monkeypatch, uid, expected):
        monkeypatch.setenv("XDG_DATA_HOME", "/data")
        monkeypatch.setattr(os, "geteuid", lambda: uid)
        assert home() == Path(expected)

    def test_importing_loads_no_heavy_library(self):
        script = "import sys, console.postgres; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
        assert not {"django", "psycopg", "rattler", "rich"} & set(loaded)


class TestLog:
    def test_values_of_a_failed_statement_are_not_logged(self, postgres, data_dir):
        execute(postgres.url, "CREATE UNIQUE INDEX ON notes (note)")
        with pytest.raises(psycopg.errors.UniqueViolation):
            execute(postgres.url, "INSERT INTO notes VALUES ('card 4242'), (%s)", ["card 4242"])
        written = (data_dir / "postgres.log").read_text()
        assert "duplicate key" in written
        assert "card 4242" not in written
        assert mode(data_dir / "postgres.log") == 0o600

    def test_it_is_trimmed_at_a_start_and_while_running(self, data_dir):
        current, older = data_dir / "postgres.log", data_dir / "postgres.log.1"
        current.write_text("x" * 2 * log.MAX_BYTES)
        with EmbeddedPostgres(data_dir) as postgres:
            assert current.stat().st_size < 10_000
            execute(postgres.url, f"DO $$ BEGIN RAISE LOG '%', repeat('y', {log.MAX_BYTES}); END $$")
            postgres.revive()
        assert current.stat().st_size < 10_000
        assert "shut down" in current.read_text()
        assert older.stat().st_size == log.MAX_BYTES
        assert older.read_text().endswith("yyy\n")


class TestRefusals:
    def test_second_start_names_the_directory_and_its_holder(self, data_dir):
        with owner_process(data_dir) as owner:
            url = owner.stdout.readline().strip()
            with pytest.raises(DataDirInUse, match=rf"{data_dir} .*pid {owner.pid}\b"):
                notes_after_a_start(data_dir)
            assert notes(url) == ["kept"]

    @pytest.mark.parametrize("path", ["file", "file/data"])
    def test_a_file_is_no_data_directory(self, scratch, path):
        (scratch / "file").touch()
        with pytest.raises(PostgresError, match=r"(?i)not a directory.*--data-dir"):
            notes_after_a_start(scratch / path)

    def test_a_directory_that_cannot_be_made(self, scratch):
        with pytest.raises(PostgresError, match=r"name too long.*--data-dir"):
            notes_after_a_start(scratch / ("x" * 300))

    def test_a_closed_parent_is_refused_and_left_as_it_is(self, scratch):
        closed = scratch / "closed"
        closed.mkdir(mode=0o600)
        with pytest.raises(PostgresError, match="cannot reach" if is_root() else "Permission denied"):
            notes_after_a_start(closed / "data")
        assert mode(closed) == 0o600
        assert not any(closed.iterdir())

    def test_a_failed_start_quotes_postgres_and_frees_the_directory(self, data_dir):
        rules = data_dir / "postgres/cluster/pg_hba.conf"
        original = rules.read_text()
        rules.write_text("nonsense\n")
        with pytest.raises(PostgresError, match=r"did not start: could not load .*pg_hba\.conf.*postgres\.log"):
            notes_after_a_start(data_dir)
        rules.write_text(original)
        assert notes_after_a_start(data_dir) == ["kept"]

    def test_a_wrong_password_file_is_explained(self, data_dir):
        (data_dir / "postgres/password").write_text("wrong")
        with pytest.raises(PostgresError, match="database: password authentication failed"):
            notes_after_a_start(data_dir)
        assert database_url(data_dir) is None

    def test_a_damaged_cluster_is_never_replaced(self, data_dir):
        (data_dir / "postgres/cluster/PG_VERSION").unlink()
        with pytest.raises(PostgresError, match="PG_VERSION is missing"):
            notes_after_a_start(data_dir)
        assert (data_dir / "postgres/cluster/base").is_dir()

    def test_a_server_started_by_hand_is_left_alone(self, data_dir, bin_dir):
        cluster, account = pid_file(data_dir).parent, Account.choose()
        command = [bin_dir / "postgres", "-D", cluster, "-h", "", "-k", cluster]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **account.process_options) as by_hand:
            try:
                wait_until(lambda: pid_file(data_dir).exists() and "ready" in pid_file(data_dir).read_text())
                with pytest.raises(PostgresError, match=r"postmaster\.pid.* already exists"):
                    notes_after_a_start(data_dir)
                assert postmaster(data_dir).pid == by_hand.pid
                assert by_hand.poll() is None
            finally:
                by_hand.terminate()


class TestCrashes:
    def test_revive_leaves_a_live_server_alone(self, postgres, data_dir):
        before = postmaster(data_dir)
        assert not postgres.revive()
        assert postmaster(data_dir) == before

    def test_revive_restarts_a_killed_server_at_the_same_url(self, postgres, data_dir):
        url = postgres.url
        execute(url, "INSERT INTO notes VALUES ('committed')")
        kill(postmaster(data_dir))
        assert database_url(data_dir) is None
        shutil.rmtree(socket_dir(url))
        assert postgres.revive()
        assert database_url(data_dir) == url
        assert notes(url) == ["kept", "committed"]

    def test_revive_ends_a_busy_backend_that_outlived_its_postmaster(self, postgres, data_dir):
        with psycopg.connect(postgres.url) as session:
            backend = psutil.Process(session.info.backend_pid)
            session.pgconn.send_query(b"DO $$ BEGIN LOOP END LOOP; END $$")
            wait_until(lambda: execute(postgres.url, "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'DO %'"))
            session.close()
        kill(postmaster(data_dir))
        assert postgres.revive()
        assert has_ended(backend)
        assert notes(postgres.url) == ["kept"]

    def test_postgres_shuts_down_when_its_owner_is_killed(self, data_dir):
        with owner_process(data_dir) as owner:
            url = owner.stdout.readline().strip()
            server = postmaster(data_dir)
            owner.kill()
            wait_until(lambda: has_ended(server) and not socket_dir(url).exists())
            assert (data_dir / "postgres.log").read_text().endswith("database system is shut down\n")
            assert notes_after_a_start(data_dir) == ["kept"]

    @pytest.mark.parametrize("survivor", ["stopping postmaster", "running postmaster", "none"])
    def test_the_start_after_a_crash_finds_the_data(self, data_dir, survivor):
        with owner_process(data_dir) as owner:
            url = owner.stdout.readline().strip()
            execute(url, "INSERT INTO notes VALUES ('committed')")
            server, shell = postmaster(data_dir), watcher(url)
            kill(*{"stopping postmaster": [], "running postmaster": [shell], "none": [shell, server]}[survivor])
            owner.kill()
            assert notes_after_a_start(data_dir) == ["kept", "committed"]
        assert has_ended(server)
        assert not socket_dir(url).exists()

    def test_a_stranger_with_the_recorded_pid_is_not_signalled(self, data_dir):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **Account.choose().process_options) as stranger:
            pid_file(data_dir).write_text(f"{stranger.pid}\n{pid_file(data_dir).parent}\n")
            assert database_url(data_dir) is None
            assert notes_after_a_start(data_dir) == ["kept"]
        assert stranger.returncode == 0

    def test_another_server_with_the_recorded_pid_is_not_disturbed(self, postgres, data_dir, template):
        pid_file(template).write_text(f"{postmaster(data_dir).pid}\n{pid_file(template).parent}\n")
        os.utime(pid_file(template), (0, 0))  # written before a reboot
        assert notes_after_a_start(template) == ["kept"]
        assert not postgres.revive()
        assert notes(postgres.url) == ["kept"]

    def test_an_empty_pid_file_is_no_obstacle(self, data_dir):
        pid_file(data_dir).touch()
        assert notes_after_a_start(data_dir) == ["kept"]

    def test_an_interrupted_first_start_leaves_no_broken_cluster(self, scratch):
        with owner_process(scratch) as owner:
            wait_until(lambda: any(scratch.glob("postgres.new-*/cluster/PG_VERSION")))
            owner.kill()
        assert not (scratch / "postgres").exists()
        with EmbeddedPostgres(scratch) as postgres:
            assert execute(postgres.url, "SELECT 1") == [(1,)]
        assert sorted(path.name for path in scratch.iterdir()) == ["postgres", "postgres.log"]
