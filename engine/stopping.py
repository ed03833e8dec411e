"""Lets a web process that is asked to stop know that some engine is still finishing its calls."""

from django.db import connection

_LOCK = 0x5354_4F50


def announce_stopping() -> None:
    """It holds until this thread's connection closes."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock_shared(%s)", [_LOCK])


def is_any_engine_stopping() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [_LOCK])
        return not cursor.fetchone()[0]
