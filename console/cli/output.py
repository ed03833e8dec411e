"""Rows as a table, JSON or CSV."""

import csv
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from console.cli.options import option
from ui.sheets import as_sheet_text

FORMATS = ("table", "json", "csv")
_CELL_WIDTH = 80

format_option = option("--format", "output_format", type=click.Choice(FORMATS), default="table")


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def print_rows(rows: Sequence[dict[str, Any]], columns: Sequence[str], output_format: str) -> None:
    """JSON has every field; the other formats have `columns`."""
    if output_format == "json":
        print_json(rows)
    elif output_format == "csv":
        csv.writer(sys.stdout).writerows([columns, *([_for_sheet(row[name]) for name in columns] for row in rows)])
    else:
        print_table([columns, *([row[name] for name in columns] for row in rows)])


def print_table(rows: Sequence[Sequence[object]], cell_width: int | None = _CELL_WIDTH) -> None:
    """With no `cell_width` a long cell is printed whole, and only its own row is pushed out of line."""
    table = [[_for_screen(value, cell_width) for value in row] for row in rows]
    widths = [min(max(map(len, column)), _CELL_WIDTH) for column in zip(*table, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table))


def printable(text: str) -> str:
    """An app's text must not be able to steer the terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def _for_sheet(value: object) -> object:
    if isinstance(value, str):
        return as_sheet_text(value)
    return value.isoformat() if isinstance(value, datetime) else value


def _for_screen(value: object, width: int | None) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}Z"
    text = "-" if value is None else f"{value:.0f}" if isinstance(value, float) else str(value)
    text = printable(text)
    return text if width is None or len(text) <= width else f"{text[: width - 1]}…"
