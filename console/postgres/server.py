"""Running the server of a data directory, and finding one that is running."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from urllib.parse import quote

from console.postgres.account import Account
from console.postgres.binaries import OLDEST_MAJOR, find_binaries
from console.postgres.cluster import SUPERUSER, Cluster
from console.postgres.directories import prepare_directory
from console.postgres.errors import PostgresError, explain_os_errors
from console.postgres.lifetime import hold_data_dir, tethered
from console.postgres.log import Log
from console.postgres.processes import remove_stale_pid_file, running_settings, stop_processes
from console.postgres.sockets import ensure_socket_dir, reserve_socket_dir

DATABASE = "stepwell"
PORT = 5432  # only names the socket file; it is in the URL so that a client's PGPORT cannot change it
ADVICE = "Choose another --data-dir."

# Given at each start, so that a new release's values reach existing clusters.
SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "max_connections": 200,
    "shared_buffers": "256MB",
    "max_wal_size": "2GB",
    "fsync": "on",
    "synchronous_commit": "on",
    "jit": "off",
    "random_page_cost": 1.1,
    "autovacuum_naptime": "10s",
    "timezone": "UTC",
    "log_timezone": "UTC",
    "log_checkpoints": "off",
    # Payloads stay out of the log. They could get there as parameters, in a statement's text or in an error's detail.
    "log_parameter_max_length": 0,
    "log_parameter_max_length_on_error": 0,
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


def database_url(data_dir: Path) -> str | None:
    """The URL of the server that is running for `data_dir`, if one is."""
    cluster = _cluster_in(data_dir)
    with explain_os_errors(data_dir, "Run this as the user that runs Stepwell."):
        settings = running_settings(cluster)
        return _url(cluster, Path(settings["unix_socket_directories"])) if settings else None


class EmbeddedPostgres:
    """Holds `data_dir` and runs its server for the length of a `with` block, creating both on first use."""

    url: str

    def __init__(self, data_dir: Path, least_major: int = OLDEST_MAJOR) -> None:
        self._least_major = least_major  # of PostgreSQL, if the cluster has yet to be made
        self.data_dir = Path(os.path.realpath(data_dir))
        self._cluster = _cluster_in(self.data_dir)
        self._log = Log(self.data_dir / "postgres.log")
        self._held = ExitStack()  # for the whole block
        self._running = ExitStack()  # for one life of the server

    def __enter__(self) -> Self:
        with explain_os_errors(self.data_dir, ADVICE), ExitStack() as held:
            self._account = Account.choose(self._cluster.path)
            prepare_directory(self.data_dir, self._account, ADVICE)
            held.enter_context(hold_data_dir(self.data_dir))
            self._prepare_cluster()
            self._socket_dir = held.enter_context(reserve_socket_dir(self._cluster.name, self._account))
            self.url = _url(self._cluster, self._socket_dir)
            held.enter_context(self._running)
            self._start()
            self._ensure_database()
            self._held = held.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._held.close()

    def revive(self) -> bool:
        """Start the server again if it has died, and say whether it had. Also keeps the log small."""
        self._log.trim()
        if self._postmaster.poll() is None:
            return False
        with explain_os_errors(self.data_dir, "Put that right and start Stepwell again."):
            self._running.close()
            self._start()
        return True

    def _prepare_cluster(self) -> None:
        major = self._cluster.major()
        self._bin_dir = find_binaries(self._account, major, self._least_major)
        if major is None:
            self._cluster.create(self._bin_dir, self._account, self._log)
        self._cluster.hand_to(self._account)

    def _start(self) -> None:
        name, owner = self._cluster.name, self._account.uid
        stop_processes(name, owner)
        remove_stale_pid_file(self._cluster)
        ensure_socket_dir(self._socket_dir, self._account)
        settings = SETTINGS | {"cluster_name": name, "unix_socket_directories": self._socket_dir}
        options = [f"--{setting}={value}" for setting, value in settings.items()]
        command = [f"{self._bin_dir}/postgres", "-D", str(self._cluster.path), *options]
        with self._log.open() as output:
            self._postmaster = self._running.enter_context(tethered(command, self._account, output, self._socket_dir))
        self._running.callback(stop_processes, name, owner)
        # No deadline: recovery after a crash takes as long as it takes.
        while not self._cluster.is_ready(self._postmaster.pid):
            if self._postmaster.poll() is not None:
                raise self._log.failure("PostgreSQL did not start")
            time.sleep(0.01)

    def _ensure_database(self) -> None:
        import psycopg

        try:
            with psycopg.connect(self.url, dbname="postgres", autocommit=True) as connection:
                if not connection.execute("SELECT FROM pg_database WHERE datname = %s", [DATABASE]).rowcount:
                    connection.execute(f"CREATE DATABASE {DATABASE}")
        except psycopg.Error as error:
            cause = str(error).splitlines()[0].rpartition("FATAL:")[2].strip()
            raise PostgresError(f"Cannot open the database: {cause}. See {self._log.path}.") from error


def _cluster_in(data_dir: Path) -> Cluster:
    return Cluster(data_dir / "postgres")


def _url(cluster: Cluster, socket_dir: Path) -> str:
    password = quote(cluster.password_file.read_text().strip(), safe="")
    return f"postgresql://{SUPERUSER}:{password}@/{DATABASE}?host={socket_dir}&port={PORT}"
