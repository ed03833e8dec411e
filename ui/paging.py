"""Paging by cursor, so that a page costs the same however deep it lies."""

import base64
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

import msgspec
from django.db.models import DateTimeField, QuerySet

from ui.filters import InvalidFilter

PAGE_SIZE = 50

_Row = TypeVar("_Row")
_Position = TypeVar("_Position", bound=tuple[Any, ...])
STALE_CURSOR = [("cursor", "This is not a cursor that Stepwell gave for this list. Start from the first page.")]


@dataclass(frozen=True)
class Page:
    items: list[Any]
    next: str | None


class Part(NamedTuple):
    """Rows to list by one field that is never null, and then by id. `order` is as for `order_by`."""

    rows: QuerySet[Any]
    order: str

    @property
    def field(self) -> str:
        return self.order.removeprefix("-")

    def ordered(self, after: tuple[object, str] | None) -> QuerySet[Any]:
        onwards, behind, by_id = ("lte", "gte", "-id") if self.order.startswith("-") else ("gte", "lte", "id")
        rows = self.rows.order_by(self.order, by_id)
        if after is None:
            return rows
        value, last_id = after
        return rows.filter(**{f"{self.field}__{onwards}": value}).exclude(
            **{self.field: value, f"id__{behind}": last_id}
        )


def keyset_page(queryset: QuerySet[Any], time_field: str, cursor: str | None, size: int = PAGE_SIZE) -> Page:
    """Newest first."""
    return page_through([Part(queryset, f"-{time_field}")], cursor, size)


def page_through(parts: Sequence[Part], cursor: str | None, size: int = PAGE_SIZE) -> Page:
    """A list made of parts, one after another. Neighbours with the same order must carry on from each other."""
    after = None
    if cursor:
        parts, after = _resume(parts, cursor)
    found: list[tuple[Part, Any]] = []
    for part in parts:
        rows = part.ordered(after if part.order == parts[0].order else None)
        found += [(part, item) for item in rows[: size + 1 - len(found)]]
        if len(found) > size:
            part, last = found[size - 1]
            return Page(
                [item for _, item in found[:size]], write_cursor((part.order, getattr(last, part.field), last.id))
            )
    return Page([item for _, item in found], None)


def page_of_ranked(
    rows: Iterable[_Row], rank: Callable[[_Row], _Position], shape: type[_Position], cursor: str | None, size: int
) -> Page:
    """Rows that are already in memory, lowest rank first. No two may have the same rank."""
    after = read_cursor(cursor, shape) if cursor else None
    rest = sorted((row for row in rows if after is None or rank(row) > after), key=rank)
    return Page(rest[:size], write_cursor(rank(rest[size - 1])) if len(rest) > size else None)


def write_cursor(position: tuple[object, ...]) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(position)).decode().rstrip("=")


def read_cursor(cursor: str, shape: type[_Position]) -> _Position:
    with suppress(ValueError, RecursionError):
        position: _Position = msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=shape)
        if all(map(_is_storable, position)):
            return position
    raise InvalidFilter(STALE_CURSOR)


def _resume(parts: Sequence[Part], cursor: str) -> tuple[Sequence[Part], tuple[object, str]]:
    """The parts that are left, and the row of the first that was seen last."""
    order, *_ = read_cursor(cursor, tuple[str, Any, str])
    orders = [part.order for part in parts]
    if order not in orders:
        raise InvalidFilter(STALE_CURSOR)
    left = parts[orders.index(order) :]
    is_time = isinstance(left[0].rows.model._meta.get_field(left[0].field), DateTimeField)
    position = (
        read_cursor(cursor, tuple[str, datetime, str]) if is_time else read_cursor(cursor, tuple[str, float, str])
    )
    return left, position[1:]


def _is_storable(value: object) -> bool:
    return value.utcoffset() == timedelta(0) if isinstance(value, datetime) else "\0" not in str(value)
