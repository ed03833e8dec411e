"""Stored runs, attempts and events, as the rows that would write them."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from msgspec import Raw

from sources.rows import AttemptRow, EventRow, RunRow

Row = TypeVar("Row", RunRow, AttemptRow, EventRow)

_ROWS_AT_ONCE = 500


def load_rows(shape: type[Row], stored: QuerySet[Any]) -> Iterator[Row]:
    names = shape.__struct_fields__
    # As text, since its numbers may have more digits than a float.
    columns = [Cast(name, TextField()) if name == "attributes" else name for name in names]
    for values in stored.values_list(*columns).iterator(_ROWS_AT_ONCE):
        fields = dict(zip(names, values, strict=True))
        if fields.get("attributes") is not None:
            fields["attributes"] = Raw(fields["attributes"])
        yield shape(**fields)
