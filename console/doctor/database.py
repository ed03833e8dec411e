"""Whether PostgreSQL is set up to keep what it acknowledges."""

import time
from collections.abc import Iterator
from typing import Any

import psycopg

from console.doctor.findings import Finding, ok, problem, warning

_MUST_BE_ON = {
    "fsync": "a power cut can corrupt the database",
    "full_page_writes": "a power cut can corrupt the database",
    "synchronous_commit": "a crash can lose events that were acknowledged",
    "autovacuum": "the queues will grow slower without end",
}
_CONNECTIONS = """
SELECT count(*), current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
FROM pg_stat_activity WHERE datname IS NOT NULL
"""
_CROWDED = 0.8
_SKEW_TO_WARN_OF, _SKEW_TO_FAIL_ON = 2, 60

Database = psycopg.Connection[Any]


def check_server(database: Database) -> Iterator[Finding]:
    yield ok(f"PostgreSQL {database.info.server_version // 10_000}.{database.info.server_version % 10_000} answers.")
    if _row(database, "SELECT pg_is_in_recovery()")[0]:
        yield problem("This server is a standby, which cannot write. Give the primary's URL.")
    off = [name for name in _MUST_BE_ON if _row(database, f"SHOW {name}")[0] == "off"]
    for name in off:
        yield problem(f"{name} is off, so {_MUST_BE_ON[name]}. Turn it on in PostgreSQL's settings.")
    if not off:
        yield ok("Commits are written to disk before they are acknowledged.")
    yield judge_connections(*_row(database, _CONNECTIONS))
    asked_at = time.time()
    told = float(_row(database, "SELECT extract(epoch FROM clock_timestamp())")[0])
    yield judge_clock(max(asked_at - told, told - time.time(), 0))  # whatever the journey cannot explain


def judge_connections(used: int, allowed: int) -> Finding:
    said = f"{used} of {allowed} connections are in use."
    if used < _CROWDED * allowed:
        return ok(said)
    return (problem if used >= allowed else warning)(f"{said} Raise max_connections, or run fewer processes.")


def judge_clock(skew_seconds: float) -> Finding:
    if skew_seconds < _SKEW_TO_WARN_OF:
        return ok("Its clock agrees with this machine's.")
    return (problem if skew_seconds >= _SKEW_TO_FAIL_ON else warning)(
        f"Its clock and this machine's are {skew_seconds:,.0f} s apart, which shifts time ranges and can get "
        "signatures refused. Keep both in time with NTP."
    )


def _row(database: Database, statement: str) -> Any:
    return database.execute(statement).fetchone()
