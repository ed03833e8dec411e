"""Lets a web process that is asked to stop know that some engine is still finishing its calls."""

from db.queries import run_sql

_LOCK = 0x5354_4F50


def announce_stopping() -> None:
    """It holds until this thread's connection closes."""
    run_sql("SELECT pg_advisory_lock_shared(%s)", [_LOCK])


def is_any_engine_stopping() -> bool:
    return not run_sql("SELECT pg_try_advisory_xact_lock(%s)", [_LOCK])[0][0]
