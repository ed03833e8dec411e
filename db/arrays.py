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


def text_array(items: Iterable[str]) -> Cast:
    """As one literal: the ORM and the driver would each convert a list item by item."""
    quoted = (item.replace("\\", "\\\\").replace('"', '\\"') for item in items)
    return Cast(Value("{" + ",".join(f'"{item}"' for item in quoted) + "}"), ArrayField(TextField()))
