"""Running a user's query."""

import time
from contextlib import closing

import psycopg

from access.models import Environment
from insights.queries import limits
from insights.queries.cancelling import raise_if_cancelled
from insights.queries.errors import QueryError
from insights.queries.explanations import NARROW, explain
from insights.queries.readers import Reader, reader_for
from insights.queries.results import Result
from insights.queries.statements import Statement, build_statement, check_text, position_of


def run_query(
    environment: Environment, sql: str, token: str = "", time_zone: str = "UTC", seconds: float = limits.MAX_SECONDS
) -> Result:
    """Raises `QueryError`. Any process can cancel it by `token`, which is for this once."""
    check_text(sql)
    seconds, offset, began = min(seconds, limits.MAX_SECONDS), 0, time.monotonic()
    try:
        with reader_for(environment, token, time_zone, seconds) as reader:
            began = time.monotonic()
            statement = build_statement(reader, sql)
            offset = statement.offset
            return _fetch(reader, statement, began)
    except psycopg.Error as error:
        raise_if_cancelled(environment, token)  # an ended connection does not always say why
        if time.monotonic() - began >= seconds and isinstance(error, psycopg.OperationalError):
            raise QueryError(f"The query was stopped at the time limit of {seconds:g} seconds.", NARROW) from None
        raise explain(error, sql, position_of(error, offset)) from None


def _fetch(reader: Reader, statement: Statement, began: float) -> Result:
    """Row by row, so that a result that is too large is never held whole."""
    rows: list[list[str | None]] = []
    cut: set[tuple[int, int]] = set()
    longest, room, more_rows = statement.cell_characters, limits.MAX_RESULT_CHARACTERS, False
    with closing(reader.cursor().stream(statement.sql)) as stream:  # type: ignore[type-var]
        for cells in stream:
            size = sum(map(len, filter(None, cells)))
            room -= size + len(cells)
            if room < 0 or len(rows) == limits.MAX_ROWS:
                more_rows = True
                break
            row = list(cells)
            for place, cell in enumerate(cells) if size > longest else ():
                if cell and len(cell) > longest:
                    row[place] = f"{cell[:longest]}…"
                    cut.add((len(rows), place))
            rows.append(row)
    return Result(statement.columns, rows, more_rows, cut, 1000 * (time.monotonic() - began))
