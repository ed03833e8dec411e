"""Membership of an array. Unlike `IN (subquery)`, it is never made a join, so the array's keys are looked up."""

from collections.abc import Iterable

from django.contrib.postgres.fields import ArrayField
from django.db.models import BooleanField, Func, TextField, Value


class AnyOf(Func):
    """`AnyOf(value, array)`"""

    template = "%(expressions)s)"
    arg_joiner = " = ANY("
    output_field = BooleanField()


def text_array(items: Iterable[str]) -> Value:
    return Value(list(items), ArrayField(TextField()))
