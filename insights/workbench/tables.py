"""One page of a result, as the table shows it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.core.paginator import Page, Paginator
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from access.models import Environment
from db.fields import ID_PATTERN
from events.models import Event
from insights.queries.results import Column, Result
from runs.models import Run, Status
from ui.templatetags.stepwell import exactly, status

_ROWS_A_PAGE, _CELLS_A_PAGE = 100, 4_000
_LONGEST_CELL = 64  # characters, beyond which a cell opens to show the rest
_ID = re.compile(ID_PATTERN)
_NULL = mark_safe('<td class="null">NULL</td>')
_EMPTY = mark_safe('<td class="blank"><span class="unseen">Empty text</span></td>')


@dataclass(frozen=True)
class Table:
    page: Page[list[str | None]]
    rows: list[tuple[int, SafeString]]  # each with its number


def table_of(environment: Environment, result: Result, page_number: str | None) -> Table:
    size = min(_ROWS_A_PAGE, _CELLS_A_PAGE // max(len(result.columns), 1))
    page = Paginator(result.rows, size).get_page(page_number)
    links = _links(environment, (text for row in page for text in row))
    rows = [
        (number, mark_safe("".join(_cell(*pair, links) for pair in zip(result.columns, row, strict=True))))
        for number, row in enumerate(page, page.start_index())
    ]
    return Table(page, rows)


def _links(environment: Environment, texts: Iterable[str | None]) -> dict[str, str]:
    """By value, not by the column's name: an id is a link under any alias, and no link leads nowhere."""
    ids = {text for text in texts if text and _ID.fullmatch(text)}
    return {
        found: reverse(page, args=[environment.name, found])
        for page, rows in (("event", Event.objects.all()), ("run", Run.objects.all()))
        for found in rows.filter(environment=environment, id__in=ids).values_list("id", flat=True)
    }


def _cell(column: Column, text: str | None, links: dict[str, str]) -> SafeString:
    if not text:
        return _NULL if text is None else _EMPTY
    if text in links:
        return format_html('<td><a href="{}"><code>{}</code></a></td>', links[text], text)
    if column.name == "status" and text in Status.values:
        return format_html("<td>{}</td>", status(text))
    if column.kind == "time":
        with suppress(ValueError, OverflowError):  # infinity, or a year that Python lacks
            if (moment := datetime.fromisoformat(text)).tzinfo:
                return format_html("<td>{}</td>", exactly(moment))
    is_nested = column.kind == "json" and text[0] in "[{" and len(text) > 2
    if is_nested or len(text) > _LONGEST_CELL or "\n" in text:
        start = text[:_LONGEST_CELL].replace("\n", "↵") + "…" * (len(text) > _LONGEST_CELL)
        return format_html('<td class="is-{}"><button data-cell>{}</button></td>', column.kind, start)
    return format_html('<td class="is-{}">{}</td>', column.kind, text)
