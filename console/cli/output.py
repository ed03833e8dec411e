"""Rows as a table, JSON or CSV."""

import csv
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

FORMATS = ("table", "json", "csv")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_CELL_WIDTH = 80


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def print_rows(rows: Sequence[dict[str, Any]], columns: Sequence[str], output_format: str) -> None:
    """JSON has every field; the other formats have `columns`."""
    if output_format == "json":
        print_json(rows)
    elif output_format == "csv":
        csv.writer(sys.stdout).writerows([columns, *([_for_sheet(row[name]) for name in columns] for row in rows)])
    else:
        table = [list(columns), *([_for_screen(row[name]) for name in columns] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for cells in table:
            click.echo("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())


def printable(text: str) -> str:
    """An app's text must not be able to steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _for_sheet(value: object) -> object:
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run it
    return value.isoformat() if isinstance(value, datetime) else value


def _for_screen(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}Z"
    text = "-" if value is None else f"{value:.0f}" if isinstance(value, float) else str(value)
    text = printable(text)
    return text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 1]}…"
