"""A trace's function is known only from its root. One that a run has passed through must leave nothing behind."""

from collections.abc import Collection
from contextlib import suppress

from django.db import OperationalError, transaction

from runs.models import Function, Source
from sources.traces.sql import sql

UNNAMED = "(waiting for the root span)"


def forget_unused(function_ids: Collection[int]) -> None:
    """And any app that is left with none. Call it outside the transaction that moved their runs."""
    if function_ids and _unused(function_ids):
        # The spans are committed, so a failure here is no reason to have them sent again.
        with suppress(OperationalError), transaction.atomic():
            sql.run("lock_functions")
            sql.run("forget_functions", ids=_unused(function_ids))


def forget_all_unused() -> None:
    """For those whose writer died between its two transactions, or could not get its turn."""
    forget_unused(
        list(Function.objects.filter(app__source__in=[Source.OTLP, Source.JAEGER]).values_list("id", flat=True))
    )


def _unused(function_ids: Collection[int]) -> list[int]:
    return [row[0] for row in sql.run("find_unused_functions", ids=list(function_ids), unnamed=UNNAMED)]
