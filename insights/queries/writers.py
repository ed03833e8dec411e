"""A result as CSV or JSON. Numbers keep every digit in both."""

import csv
import io

import msgspec

from insights.queries.results import Column, Cut, Result
from ui.sheets import as_sheet_text

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def as_csv(result: Result) -> str:
    """The format has no place for `result.notice`, so the caller must state it."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(as_sheet_text(column.name) for column in result.columns)
    writer.writerows(map(_for_sheet, result.columns, row) for row in result.rows)
    return output.getvalue()


def as_json(result: Result) -> bytes:
    """Rows are arrays, since columns may share a name."""
    return msgspec.json.encode(
        {
            "columns": [column.name for column in result.columns],
            "types": [column.type for column in result.columns],
            "rows": [list(map(_for_json, result.columns, row)) for row in result.rows],
            "truncated": result.truncated,
            "notice": result.notice or None,
            "duration_ms": round(result.duration_ms, 1),
        }
    )


def _is_json(column: Column, cell: str) -> bool:
    """Whether the text can stand as a JSON value. None that can is a formula."""
    return column.kind in ("number", "boolean", "json") and not isinstance(cell, Cut) and cell not in _NOT_FINITE


def _for_sheet(column: Column, cell: str | None) -> str | None:
    return cell if cell is None or _is_json(column, cell) else as_sheet_text(cell)


def _for_json(column: Column, cell: str | None) -> msgspec.Raw | str | None:
    if cell is None:
        return None
    return msgspec.Raw(cell) if _is_json(column, cell) else str(cell)
