"""Paging by cursor, newest first, so that a page costs the same however deep it lies."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import QuerySet

from ui.filters import InvalidFilter

PAGE_SIZE = 50


@dataclass(frozen=True)
class Page:
    items: list[Any]
    next: str | None


def keyset_page(queryset: QuerySet[Any], time_field: str, cursor: str | None, size: int = PAGE_SIZE) -> Page:
    if cursor:
        time, last_id = _read(cursor)
        queryset = queryset.filter(**{f"{time_field}__lte": time}).exclude(**{time_field: time, "id__gte": last_id})
    items = list(queryset.order_by(f"-{time_field}", "-id")[: size + 1])
    if len(items) <= size:
        return Page(items, None)
    last = items[size - 1]
    position = msgspec.json.encode((getattr(last, time_field), last.id))
    return Page(items[:size], base64.urlsafe_b64encode(position).decode().rstrip("="))


def _read(cursor: str) -> tuple[datetime, str]:
    with suppress(ValueError):
        time, last_id = msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=tuple[datetime, str])
        if time.utcoffset() == timedelta(0) and last_id.isprintable():
            return time, last_id
    raise InvalidFilter(["cursor: This is not a cursor that Stepwell gave. Start from the first page."])
