"""From a user's text to the statement that is run. PostgreSQL does all the parsing, and none of this is a defence."""

import re
from dataclasses import dataclass

import psycopg
from psycopg.pq import ExecStatus

from events.payloads import storable
from insights.queries import limits
from insights.queries.errors import ONLY_READS, QueryError
from insights.queries.readers import Reader
from insights.queries.results import Column, Kind

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("smallint", "integer", "bigint", "numeric", "real", "double precision"), "number"),
    **dict.fromkeys(("timestamp with time zone", "timestamp without time zone", "date"), "time"),
    **dict.fromkeys(("json", "jsonb", "record", "events", "function_runs", "function_steps", "step_attempts"), "json"),
    "boolean": "boolean",
}
_AS_TEXT = {"time": "to_json({}) #>> '{{}}'", "json": "to_json({})::text"}
_OPENING = "SELECT FROM ("
_NOTHING = re.compile(r"[;\s]+|--[^\r\n]*|(?P<opens>/\*)", re.ASCII)
_IN_COMMENT = re.compile(r".*?(?:(?P<opens>/\*)|(?P<closes>\*/))", re.DOTALL)
_EXPLAIN = re.compile(r"^[ \t]*explain\b", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Statement:
    """The query, inside one that limits its rows and gives each cell as text, one character over the limit at most."""

    sql: str
    columns: list[Column]
    cell_characters: int
    offset: int  # of the user's text


def check_text(text: str) -> None:
    if len(text) > limits.MAX_QUERY_CHARACTERS:
        raise QueryError(f"The query is longer than {limits.MAX_QUERY_CHARACTERS:,} characters.")
    for position, (given, stored) in enumerate(zip(text, storable(text), strict=False), 1):
        if given != stored:
            raise QueryError("The query holds a character that is not valid text.").at(text, position)


def build_statement(reader: Reader, text: str) -> Statement:
    """Raises PostgreSQL's own error, placed in `text`, for a query that it refuses."""
    error = _parse(reader, text)
    if isinstance(error, psycopg.errors.SyntaxError):
        raise error
    description = reader.pgconn.describe_prepared(b"")
    query = _only_query(reader, text[_start_of(text) :].rjust(len(text)))  # blanked, so that positions hold
    if error:
        raise error
    if description.nparams:
        raise QueryError("A query takes no parameters such as $1. Write the value in its place.")

    places = range(description.nfields)
    types = "SELECT format_type(type, NULL) FROM unnest(%s::oid[]) AS type"
    columns = [
        Column((description.fname(place) or b"").decode(), name, "json" if "[" in name else _KINDS.get(name, "text"))
        for place, (name,) in enumerate(reader.execute(types, [list(map(description.ftype, places))]))
    ]
    characters = min(limits.MAX_CELL_CHARACTERS, limits.MAX_RESULT_CHARACTERS // (len(columns) + 1))
    cells = [_AS_TEXT.get(column.kind, "{}::text").format(f"c{place}") for place, column in enumerate(columns)]
    opening = f"SELECT {', '.join(f'left({cell}, {characters + 1})' for cell in cells)} FROM ("
    names = f"({', '.join(f'c{place}' for place in places)})" if columns else ""
    sql = f"{opening}{query}\n) AS result {names} LIMIT {limits.MAX_ROWS + 1}"
    return Statement(sql, columns, characters, len(opening))


def position_of(error: psycopg.Error, offset: int = 0) -> int | None:
    position = int(error.diag.statement_position or 0) - offset
    return position if position > 0 else None


def _start_of(text: str) -> int:
    """Past any semicolons and comments. Comments nest."""
    place = depth = 0
    while found := (_IN_COMMENT if depth else _NOTHING).match(text, place):
        place, depth = found.end(), depth + {"opens": 1, "closes": -1, None: 0}[found.lastgroup]
    return place


def _only_query(reader: Reader, text: str) -> str:
    """`text` is one statement. It is a query if it can stand in brackets, once any closing semicolon is left out."""
    error = _parse(reader, f"{_OPENING}{text}\n) AS result")
    if isinstance(error, psycopg.errors.SyntaxError):
        end = (position_of(error, len(_OPENING)) or 1) - 1
        if _parse(reader, f"{text}\n;SELECT") is None:  # still one statement
            raise QueryError("There is no query to run.", "Write a SELECT.")
        if text[end : end + 1] == ";":
            return _only_query(reader, text[:end])
    elif error is None or error.diag.source_function != "analyzeCTE":  # which refuses a write inside WITH
        return text
    if _EXPLAIN.search(text):
        why = "EXPLAIN is not offered, because a plan's estimates would tell of other environments."
        raise QueryError(why, "To keep a query quick, bound it by a column that the schema marks as indexed.")
    raise QueryError(ONLY_READS)


def _parse(reader: Reader, text: str) -> psycopg.Error | None:
    """Runs nothing."""
    answer = reader.pgconn.prepare(b"", text.encode())
    if answer.status == ExecStatus.COMMAND_OK:
        return None
    error = psycopg.errors.error_from_result(answer)
    if reader.broken or isinstance(error, psycopg.errors.QueryCanceled):
        raise error
    return error
