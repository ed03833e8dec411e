"""A result as CSV or JSON. Numbers keep every digit in both."""

import csv
import io
from collections.abc import Callable, Iterator

import msgspec

from insights.queries.results import Result
from ui.sheets import as_sheet_text

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def as_csv(result: Result) -> str:
    """The format has no place for `result.notice`, so the caller must state it."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(as_sheet_text(column.name) for column in result.columns)
    writer.writerows(_rows(result, as_value=str, as_text=as_sheet_text))  # no JSON value is a formula
    return output.getvalue()


def as_json(result: Result) -> bytes:
    """Rows are arrays, since columns may share a name."""
    return msgspec.json.encode(
        {
            "columns": [column.name for column in result.columns],
            "types": [column.type for column in result.columns],
            "rows": list(_rows(result, as_value=msgspec.Raw, as_text=str)),
            "truncated": result.truncated,
            "notice": result.notice or None,
            "duration_ms": round(result.duration_ms, 1),
        }
    )


def _rows(result: Result, as_value: Callable[[str], object], as_text: Callable[[str], str]) -> Iterator[list[object]]:
    """`as_value` is for the cells that are valid JSON as they stand."""
    valued = {place for place, column in enumerate(result.columns) if column.kind in ("number", "boolean", "json")}

    def write(number: int, place: int, cell: str) -> object:
        is_value = place in valued and cell not in _NOT_FINITE and (number, place) not in result.cut
        return as_value(cell) if is_value else as_text(cell)

    for number, row in enumerate(result.rows):
        yield [cell and write(number, place, cell) for place, cell in enumerate(row)]
