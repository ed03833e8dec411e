"""The database that a server runs on: the embedded one, its own or a neighbour's, or one that it waits for."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import click

from console import postgres
from console.postgres.relay import LogRelay

_SECONDS_BETWEEN_TRIES, _TRIES_BETWEEN_REPORTS = 0.5, 60
_SECONDS_BETWEEN_REVIVALS = 5

log = logging.getLogger(__name__)


@dataclass
class Database:
    url: str
    tend: Callable[[], None] = lambda: None  # the supervisor calls it all the time


@contextmanager
def embedded_database(data_dir: Path, may_share: bool, relay_log: bool) -> Iterator[Database]:
    """With `may_share`, that of a Stepwell that already runs on `data_dir` will do."""

    due_at = 0.0

    def tend() -> None:
        nonlocal due_at
        relay()
        if time.monotonic() >= due_at:
            try:
                if own.revive():
                    log.warning("PostgreSQL had stopped, and has been started again.")
            except postgres.PostgresError as error:  # a full disk, say, which someone may yet put right
                log.error("%s", error)
                due_at = time.monotonic() + _SECONDS_BETWEEN_REVIVALS

    relay = LogRelay(data_dir / "postgres.log").relay if relay_log else lambda: None
    with ExitStack() as stack:
        while True:
            try:
                own = stack.enter_context(postgres.EmbeddedPostgres(data_dir))
                database = Database(own.url, tend)
                break
            except postgres.DataDirInUse:
                if not may_share:
                    raise
                if shared := _shared_database(data_dir):
                    database = shared
                    break
        yield database


def _shared_database(data_dir: Path) -> Database | None:
    """None while its owner is still starting it."""
    import psycopg

    def check_owner() -> None:
        if postgres.database_url(data_dir) not in (url, None):
            raise click.ClickException(
                f"The Stepwell that runs the database in {data_dir} restarted. Restart this too."
            )

    if url := postgres.database_url(data_dir):
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return Database(url, check_owner)
    return None


def wait_for_database(url: str) -> None:
    """Until its server takes connections. A wrong URL or password is left for the first connection to report."""
    import psycopg
    from psycopg.conninfo import conninfo_to_dict, make_conninfo
    from psycopg.pq import PGconn, Ping

    try:
        parts = {"connect_timeout": 5, **conninfo_to_dict(url)}
    except psycopg.ProgrammingError:
        return
    tries = 0
    while Ping(PGconn.ping(make_conninfo("", **parts).encode())) in (Ping.NO_RESPONSE, Ping.REJECT):
        if tries % _TRIES_BETWEEN_REPORTS == 0:
            log.warning(
                "Waiting for PostgreSQL at %s, port %s", parts.get("host", "localhost"), parts.get("port", 5432)
            )
        tries += 1
        time.sleep(_SECONDS_BETWEEN_TRIES)
