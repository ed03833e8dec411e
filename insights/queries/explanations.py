"""PostgreSQL's errors, in words that say what to do next."""

import re

import psycopg
from psycopg import errors

from db.errors import cause_of
from insights.queries import limits
from insights.queries.errors import ONLY_READS, Cancelled, QueryError

NARROW = "Have it work on fewer rows, for example by narrowing it by time or by function."
_LONGEST_MESSAGE = 500  # one can quote a whole cell
# For the usual slips: the start of PostgreSQL's message, something in the query, and the hint. The first match counts.
_HINTS = [
    (
        r'(missing|invalid reference to) FROM-clause entry for table "(data|output|attributes|run_attributes)"',
        "",
        "Read a key of a JSON column with ->>, as in data->>'total'.",
    ),
    (
        r"operator does not exist: (text \S+|.* text$)|function \w+\(text\)",
        "->>",
        "->> gives text. Cast it for any other use, as in (data->>'total')::numeric.",
    ),
    (r'column "[\u2018\u201c]', "", "Text goes between straight single quotes, as in 'failed'."),
    (r"permission denied for view (events|function_runs|function_steps|step_attempts)$", "", ONLY_READS),
    (r"permission denied for function", "", "A query cannot change anything, or read the server's own state."),
    (
        r"permission denied|relation ",
        "",
        "A query can read events, function_runs, function_steps and step_attempts, and nothing else.",
    ),
]


def explain(error: psycopg.Error, sql: str, position: int | None) -> QueryError:
    match error:
        case errors.AdminShutdown() | errors.QueryCanceled():
            return Cancelled()
        case errors.SyntaxError() if error.diag.source_function == "exec_parse_message":
            return QueryError("There are several statements here. Run one at a time.")
        case errors.OutOfMemory():
            return QueryError("The query is too large: it needs more memory than it may use.", NARROW)
        case errors.ConfigurationLimitExceeded():
            needs = f"over {limits.MAX_TEMPORARY_FILES_MB:,} MB of temporary files"
            return QueryError(f"The query is too large: it needs {needs}.", NARROW)
    said = error.diag.message_primary or cause_of(error)
    message = said[:1].upper() + said[1:_LONGEST_MESSAGE] + ("…" if len(said) > _LONGEST_MESSAGE else ".")
    hint = next((hint for start, part, hint in _HINTS if part in sql and re.match(start, said)), None)
    hint = hint or (error.diag.message_hint or "")[:_LONGEST_MESSAGE]
    if not hint and isinstance(error, errors.UndefinedColumn) and position and sql.startswith('"', position - 1):
        hint = "Double quotes name a column. Text goes between single quotes, as in 'failed'."
    return QueryError(message, hint).at(sql, position)
