"""Membership of an array. Unlike `IN (subquery)`, it is never made a join, so the array's keys are looked up."""

from collections.abc import Iterable

from django.contrib.postgres.fields import ArrayField
from django.db.models import BooleanField, Func, TextField, Value
from django.db.models.functions import Cast


class AnyOf(Func):
    """`AnyOf(value, array)`"""

    template = "%(expressions)s)"
    arg_joiner = " = ANY("
    output_field = BooleanField()


def array_literal(items: Iterable[str]) -> str:
    """The ORM and the driver would each convert a list item by item."""
    escaped = [item.replace("\\", "\\\\").replace('"', '\\"') for item in items]
    return '{"' + '","'.join(escaped) + '"}' if escaped else "{}"


def text_array(items: Iterable[str]) -> Cast:
    return Cast(Value(array_literal(items)), ArrayField(TextField()))
