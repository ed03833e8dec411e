"""Running PostgreSQL's own pg_dump and pg_restore."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from console.postgres.binaries import find_client
from console.postgres.errors import PostgresError

# Roles belong to the cluster and not to the database, so a dump names none. Insights makes its own again.
_WITHOUT_ROLES = ("--no-owner", "--no-acl", "--exclude-schema=insights_admin")


def dump(database_url: str, major: int, output: IO[bytes]) -> None:
    """One snapshot, which holds up no writer."""
    with _running("pg_dump", major, database_url, "--format=custom", "--compress=1", stdout=subprocess.PIPE) as process:
        assert process.stdout
        shutil.copyfileobj(process.stdout, output)


def load(database_url: str, major: int, archive: IO[bytes]) -> None:
    """All of it or nothing."""
    with _running("pg_restore", major, database_url, "--single-transaction", stdin=subprocess.PIPE) as process:
        assert process.stdin
        with suppress(BrokenPipeError):  # it has failed, and says why
            shutil.copyfileobj(archive, process.stdin)


@contextmanager
def _running(name: str, major: int, url: str, *options: str, **pipes: Any) -> Iterator[subprocess.Popen[Any]]:
    login: dict[str, Any] = conninfo_to_dict(url)
    secret = {"PGPASSWORD": login.pop("password")} if "password" in login else {}  # anyone can read a command line
    program = str(find_client(name, major))
    command = [program, *options, *_WITHOUT_ROLES, "--no-password", "--dbname", make_conninfo(**login)]
    with tempfile.TemporaryFile("w+", errors="replace") as messages:
        process = subprocess.Popen(command, env=os.environ | secret, stderr=messages, **pipes)
        try:
            yield process
        except BaseException:
            process.kill()
            raise
        finally:
            process.communicate()
        if process.returncode:
            messages.seek(0)
            # The later lines may quote a row.
            raise PostgresError(messages.readline().strip() or f"{name} stopped with status {process.returncode}.")
