"""Why a query gave no result."""

from typing import Self

ONLY_READS = "Insights only reads: it runs one SELECT and changes nothing."


class QueryError(Exception):
    """`position`, `line` and `column` count characters of the user's text, from 1."""

    status = 400
    position: int | None = None
    line: int | None = None
    column: int | None = None

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.hint = hint

    def at(self, text: str, position: int | None) -> Self:
        if position is not None:
            self.position = min(position, len(text.rstrip()) + 1)
            before = text[: self.position - 1]
            self.line, self.column = before.count("\n") + 1, len(before) - before.rfind("\n")
        return self


class Cancelled(QueryError):
    def __init__(self) -> None:
        super().__init__("The query was cancelled.")


class Busy(QueryError):
    status = 429


class Off(QueryError):
    """Queries cannot be confined on this database. `admin_sql`, if there is any, puts that right."""

    def __init__(self, message: str, admin_sql: str = "") -> None:
        super().__init__(message)
        self.admin_sql = admin_sql
