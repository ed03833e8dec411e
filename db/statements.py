"""Named SQL statements, kept one to a file and run prepared on Django's connection."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import psycopg
from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet

from db.arrays import array_literal

Row = tuple[Any, ...]
Statement = tuple[bytes, dict[str, object]]


class Statements:
    def __init__(self, package_file: str) -> None:
        self._directory = Path(package_file).parent

    def run(self, name: str, /, **parameters: object) -> list[Row]:
        return execute(*self.bind(name, **parameters))

    def bind(self, name: str, /, **parameters: object) -> Statement:
        for key, value in parameters.items():
            if isinstance(value, list) and set(map(type, value)) in ({str}, {int}):
                parameters[key] = array_literal(map(str, value))
        return _read(self._directory, name), parameters


def rows_of(values: QuerySet[Any, Any]) -> list[Row]:
    """Reads a `values_list` of plain columns in binary, which for thousands of rows is several times faster."""
    try:
        statement, parameters = values.query.sql_with_params()
    except EmptyResultSet:
        return []
    return execute(statement.encode(), parameters, prepare=False)


def as_json(rows: Iterable[object]) -> str:
    """Many rows as one parameter, which is several times cheaper to bind than an array per column."""
    return msgspec.json.encode(list(rows)).decode()


def execute(statement: bytes, parameters: Any, prepare: bool = True) -> list[Row]:
    database = connections[DEFAULT_DB_ALIAS]
    if database.connection is None:
        database.ensure_connection()
    # Django's own cursors bind on the client, so PostgreSQL would plan every call afresh.
    with database.wrap_database_errors, psycopg.Cursor(database.connection) as cursor:
        try:
            cursor.execute(statement, parameters, prepare=prepare, binary=True)
        except psycopg.errors.ProgramLimitExceeded as error:
            # The driver counts it among the errors that may pass, but the same data would fail for ever.
            raise psycopg.DataError(str(error)) from error
        return cursor.fetchall() if cursor.rownumber is not None else []


@cache
def _read(directory: Path, name: str) -> bytes:
    return (directory / f"{name}.sql").read_bytes()
