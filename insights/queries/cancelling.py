"""Stopping a query from any process, by a token that its caller made up for it.

A request is stored before it looks for the query's connection, and the query looks for a request once it has
connected. So whichever comes first, one finds the other.
"""

import hashlib
from datetime import timedelta

from django.db.models.functions import Now

from access.models import Environment
from insights.models import Cancellation
from insights.queries.errors import Cancelled
from insights.queries.sql import sql

_KEPT = timedelta(minutes=5)  # longer than any query waits and runs


def cancel_query(environment: Environment, token: str) -> None:
    if token:
        label = label_of(environment, token)
        Cancellation.objects.bulk_create([Cancellation(label=label)], ignore_conflicts=True)
        sql.run("end_query", label=label)


def raise_if_cancelled(environment: Environment, token: str) -> None:
    if token and Cancellation.objects.filter(label=label_of(environment, token)).exists():
        raise Cancelled from None


def label_of(environment: Environment, token: str) -> str:
    """The name that the query's connection goes by."""
    return f"Stepwell Insights {hashlib.sha256(ascii((environment.id, token)).encode()).hexdigest()[:32]}"


def forget_old() -> None:
    Cancellation.objects.filter(created_at__lt=Now() - _KEPT).delete()
