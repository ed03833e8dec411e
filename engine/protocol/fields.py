"""The kinds of value in a function's configuration that are checked as they are read."""

from datetime import timedelta
from typing import Annotated, Any

import msgspec

from engine.durations import parse_duration
from engine.expressions import ExpressionError, compile_expression
from events.limits import MAX_NAME_LENGTH

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]


class Duration(timedelta):
    pass


class Formula(str):
    """The source of an expression that compiles. Empty means that there is none."""

    __slots__ = ()


def read_field(kind: type, sent: Any) -> Duration | Formula:
    """msgspec's `dec_hook`."""
    if not isinstance(sent, str):
        raise TypeError(f"expected {'a duration such as 1h30m' if kind is Duration else 'an expression'}")
    if kind is Duration:
        return Duration(microseconds=parse_duration(sent) // timedelta(microseconds=1))
    try:
        if sent:
            compile_expression(sent)
    except ExpressionError as error:
        raise ValueError(f"the expression `{sent[:200]}` is invalid: {str(error).rstrip('.')}") from None
    return Formula(sent)
