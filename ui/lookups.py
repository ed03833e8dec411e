from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import Http404

Row = TypeVar("Row", bound=Model)


def first_or_404(rows: QuerySet[Row], message: str) -> Row:
    """Django's own shortcut takes no message, and the error page shows this one."""
    if (row := rows.first()) is None:
        raise Http404(message)
    return row
