"""Statements that are built at run time, or too short for a file. Unlike named ones, they are not prepared."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction


def run_sql(statement: str, parameters: Any = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


def take_turn(name: str) -> None:
    """Whoever gives the same name waits until this transaction ends."""
    run_sql("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"stepwell {name}"])


def prefer_keys() -> None:
    """For the rest of the transaction. A plan prepared while a table was small would scan it for ever after."""
    run_sql("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")


def database_size() -> int:
    """In bytes, on disk."""
    return int(run_sql("SELECT pg_database_size(current_database())")[0][0])


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads inside agree with each other, so that a run is never shown as open beside the steps that ended it."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            run_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def connected_roles() -> Counter[str]:
    """How many processes of each role are connected. Each names its connections "stepwell ROLE PID@HOST"."""
    names = run_sql(
        "SELECT DISTINCT application_name FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name ~ '^stepwell (web|engine|worker) '"
    )
    return Counter(name.split()[1] for (name,) in names)
