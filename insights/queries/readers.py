"""A connection as one environment's role. Each query has a new one, so nothing carries over to the next."""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
import psycopg
from django.db import connection
from psycopg.conninfo import make_conninfo
from psycopg.rows import TupleRow
from psycopg.sql import SQL

from access.models import Environment
from db.errors import cause_of
from insights.queries import confinement, limits
from insights.queries.cancelling import label_of, raise_if_cancelled
from insights.queries.confinement import Installation
from insights.queries.errors import Busy, Off

Reader = psycopg.Connection[TupleRow]

_SECONDS_IN_LINE = 5.0
_SECONDS_OF_GRACE = 1.0
_NICENESS = 10
# A query cannot change these: it is one SELECT, and may not call set_config.
_SETTINGS = """
SET statement_timeout = {milliseconds}; SET default_transaction_read_only = on; SET search_path = insights;
SET max_parallel_workers_per_gather = 0; SET jit = off; SET work_mem = '32MB'; SET join_collapse_limit = 12;
SET from_collapse_limit = 12; SET client_min_messages = error; SET TimeZone = {zone}; SET DateStyle = 'ISO, MDY';
SET IntervalStyle = postgres; SET extra_float_digits = 1; SET standard_conforming_strings = on; SET row_security = on
"""


@contextmanager
def reader_for(environment: Environment, token: str, time_zone: str, seconds: float) -> Iterator[Reader]:
    installation = confinement.check(environment)
    with _connect(installation, environment, token) as reader, _hang_up_after(reader, seconds + _SECONDS_OF_GRACE):
        _go_on(environment, token)
        if installation.is_embedded:
            _restrain(reader.info.backend_pid, installation.reader(environment))
        reader.execute(SQL(_SETTINGS).format(milliseconds=round(seconds * 1000), zone=time_zone))
        yield reader


def _go_on(environment: Environment, token: str) -> None:
    raise_if_cancelled(environment, token)
    if not connection.in_atomic_block:
        connection.close()  # back to the pool, which slow queries would otherwise use up


def try_login(installation: Installation, environment: Environment) -> None:
    """Raises `Off` if pg_hba.conf shuts the environment's role out. A query would mend any other refusal itself."""
    if not confinement.has_reader(installation, environment):
        return  # PostgreSQL would log a failed login
    try:
        psycopg.connect(_login(installation, environment, "doctor")).close()
    except psycopg.OperationalError as error:
        if "pg_hba.conf" in str(error):
            raise _refusal(installation, error) from None


def _login(installation: Installation, environment: Environment, token: str) -> str:
    return make_conninfo(
        installation.address,
        dbname=installation.database,
        user=installation.reader(environment),
        password=installation.password(environment),
        application_name=label_of(environment, token),
        client_encoding="UTF8",
    )


def _connect(installation: Installation, environment: Environment, token: str) -> Reader:
    login = _login(installation, environment, token)
    began, is_admitted = time.monotonic(), False
    while True:
        _go_on(environment, token)
        try:
            return psycopg.connect(login, autocommit=True)
        except psycopg.OperationalError as error:
            if "too many connections" in str(error):  # a refused connection comes with no code
                if (waited := time.monotonic() - began) >= _SECONDS_IN_LINE:
                    running = f"{limits.MAX_AT_ONCE} queries are already running in this environment."
                    raise Busy(running, "Try again in a moment.") from None
                time.sleep(min(0.2 + waited / 2, _SECONDS_IN_LINE - waited))  # each try costs PostgreSQL a process
            elif is_admitted:
                raise _refusal(installation, error) from None
            else:
                confinement.admit_reader(installation, environment)  # Stepwell's own password may have changed
                is_admitted = True


def _refusal(installation: Installation, error: Exception) -> Off:
    cause = cause_of(error).rpartition("FATAL:")[2].strip()
    message = f"Insights is off, because its role cannot connect: {cause}."
    if "pg_hba.conf" in cause or "authentication failed" in cause:
        message += f" Add this line to pg_hba.conf, and reload PostgreSQL: {installation.login_rule}"
    return Off(message)


@contextmanager
def _hang_up_after(reader: Reader, seconds: float) -> Iterator[None]:
    """A few built-in functions do not stop for the time limit, and a network can go silent."""

    def hang_up() -> None:
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    with socket.socket(fileno=os.dup(reader.fileno())) as line:
        timer = threading.Timer(seconds, hang_up)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


def _restrain(pid: int, role: str) -> None:
    """PostgreSQL limits neither a query's memory nor its share of the processor, but on this machine the system can."""
    with suppress(psutil.Error):
        backend = psutil.Process(pid)
        if role not in " ".join(backend.cmdline()).split():
            return
        backend.nice(_NICENESS)
        if sys.platform == "linux":
            _limit_memory(backend, limits.MAX_MEMORY_MB << 20)


def _limit_memory(backend: psutil.Process, most: int) -> None:
    try:
        backend.rlimit(psutil.RLIMIT_DATA, (most, most))
    except psutil.AccessDenied:
        # Root in a container may not limit another user's process, but may act as that user. Were `subprocess` to
        # change the user, it would first copy this whole process.
        as_its_user = ["setpriv", f"--reuid={backend.uids().real}", f"--regid={backend.gids().real}", "--clear-groups"]
        with suppress(FileNotFoundError):
            subprocess.run([*as_its_user, "prlimit", f"--pid={backend.pid}", f"--data={most}"], capture_output=True)
