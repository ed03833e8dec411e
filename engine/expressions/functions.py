"""The operators and functions that an expression may call.

Each raises TypeError for an argument of the wrong kind, and ValueError or ArithmeticError for a bad value.
"""

import base64
import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache, partial
from reprlib import repr as abbreviate
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import re2

from engine.durations import parse_duration
from engine.expressions import values
from engine.expressions.limits import MAX_PATTERN_BYTES, MAX_PATTERN_LENGTH, MAX_STEPS, Budget, ExpressionError
from engine.expressions.values import MISSING, NUMBERS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PATTERN_OPTIONS = re2.Options()
_PATTERN_OPTIONS.log_errors = False
_PATTERN_OPTIONS.never_capture = True
_PATTERN_OPTIONS.max_mem = MAX_PATTERN_BYTES


@dataclass(frozen=True, slots=True)
class Function:
    run: Callable[..., Any]
    arity: int = 1
    optional: int = 0  # further arguments that it may be given
    steps: int = 0  # charged for each call, for functions much slower than an operator
    takes_budget: bool = False
    takes_missing: bool = False  # otherwise a call on a missing value is false
    reads_clock: bool = False


def _only(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError
    return value


def _matches(budget: Budget, text: Any, pattern: Any) -> bool:
    if len(_only(pattern, str)) > MAX_PATTERN_LENGTH:
        raise ExpressionError(f"The regular expression is longer than {MAX_PATTERN_LENGTH:,} characters.")
    try:
        compiled = re2.compile(pattern.encode(), _PATTERN_OPTIONS)
    except re2.error:
        budget.spend(MAX_STEPS // 10)  # finding that a pattern is too large is slow, and failures are not cached
        raise ExpressionError(f"The regular expression {abbreviate(pattern)} is invalid or too large.") from None
    if pattern not in budget.patterns:
        budget.patterns.add(pattern)
        budget.spend(4 * len(pattern) + compiled.programsize + compiled.programsize**2 // 2000)
    encoded = _only(text, str).encode()
    # At worst RE2 runs every instruction on every byte.
    budget.spend(len(encoded) * compiled.programsize // 128)
    return compiled.search(encoded) is not None


def _parse_json(budget: Budget, text: Any) -> Any:
    budget.spend(len(_only(text, str)) // 8)
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return {}


def _to_int(value: Any) -> int:
    number = int(value.timestamp() if type(value) is datetime else _only(value, str, *NUMBERS))
    if not -(2**63) <= number < 2**64:
        raise OverflowError
    return number


def _to_uint(value: Any) -> int:
    if (number := _to_int(value)) < 0:
        raise OverflowError
    return number


def _to_bool(value: Any) -> bool:
    text = str(_only(value, str, bool)).lower()
    if text not in ("true", "t", "1", "false", "f", "0"):
        raise ValueError
    return text in ("true", "t", "1")


def _to_duration(value: Any) -> timedelta:
    if type(value) is timedelta:
        return value
    if len(_only(value, str)) > 64:
        raise ValueError
    return parse_duration(value.removeprefix("-")) * (-1 if value.startswith("-") else 1)


def _to_time(unit: timedelta, value: Any) -> datetime:
    """Read ISO 8601 text, in UTC unless it says otherwise, or a number of `unit`s since 1970."""
    if type(value) in NUMBERS:
        value = _EPOCH + value * unit
    moment: datetime = value if type(value) is datetime else datetime.fromisoformat(value)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _comparison(holds: Callable[[Any, Any], bool]) -> Function:
    return Function(partial(values.compare, holds), 2, takes_missing=True)


def _arithmetic(operation: Callable[..., Any], arity: int = 2) -> Function:
    return Function(partial(values.calculate, operation), arity)


def _time_part(read: Callable[[datetime], int], unit: timedelta | None = None) -> Function:
    """Of a timestamp, in UTC or in the zone given. With a `unit`, it also gives a duration's whole length."""

    def run(moment: Any, zone: Any = "UTC") -> int:
        if unit and type(moment) is timedelta:
            return int(moment / unit)
        return read(_only(moment, datetime).astimezone(_zone(_only(zone, str))))

    return Function(run, optional=1, steps=20)


@lru_cache(maxsize=64)
def _zone(name: str) -> tzinfo | None:
    if name[:1] in "+-":
        return datetime.strptime(name, "%z").tzinfo
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError from None


def _recase(change: Callable[[str], str]) -> Function:
    return Function(lambda text: "" if text is None else change(text))


FUNCTIONS = {
    "==": Function(values.equal, 2, takes_budget=True, takes_missing=True),
    "!=": Function(lambda budget, a, b: not values.equal(budget, a, b), 2, takes_budget=True, takes_missing=True),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "in": Function(values.is_member, 2, takes_budget=True),
    "+": Function(values.add, 2, steps=4, takes_budget=True, takes_missing=True),
    "-": Function(values.subtract, 2),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(values.divide),
    "%": _arithmetic(values.remainder),
    "unary -": _arithmetic(operator.neg, 1),
    "!": Function(lambda value: not _only(value, bool)),
    "size": Function(lambda value: 0 if value is MISSING else len(value), takes_missing=True),
    "contains": Function(lambda text, part: part in _only(text, str), 2),
    "startsWith": Function(str.startswith, 2),
    "endsWith": Function(str.endswith, 2),
    "matches": Function(_matches, 2, steps=20, takes_budget=True),
    "lowercase": _recase(str.lower),
    "uppercase": _recase(str.upper),
    "b64decode": Function(lambda text: base64.b64decode(text, validate=True).decode(errors="replace")),
    "json_parse": Function(_parse_json, takes_budget=True),
    "int": Function(_to_int),
    "uint": Function(_to_uint),
    "double": Function(lambda value: values.bounded(float(_only(value, str, *NUMBERS)))),
    "string": Function(values.to_text, steps=4, takes_budget=True),
    "bool": Function(_to_bool),
    "type": Function(values.kind_of),
    "dyn": Function(lambda value: value),
    "duration": Function(_to_duration, steps=20),
    "timestamp": Function(partial(_to_time, timedelta(seconds=1))),
    "date": Function(partial(_to_time, timedelta(milliseconds=1))),  # the unit of an event's `ts`
    "now": Function(lambda: datetime.now(UTC), 0, reads_clock=True),
    "now_plus": Function(lambda span: datetime.now(UTC) + _to_duration(span), steps=20, reads_clock=True),
    "now_minus": Function(lambda span: datetime.now(UTC) - _to_duration(span), steps=20, reads_clock=True),
    # CEL counts these from zero, all but the year and getDate.
    "getFullYear": _time_part(lambda moment: moment.year),
    "getMonth": _time_part(lambda moment: moment.month - 1),
    "getDate": _time_part(lambda moment: moment.day),
    "getDayOfMonth": _time_part(lambda moment: moment.day - 1),
    "getDayOfWeek": _time_part(lambda moment: moment.isoweekday() % 7),
    "getDayOfYear": _time_part(lambda moment: moment.timetuple().tm_yday - 1),
    "getHours": _time_part(lambda moment: moment.hour, timedelta(hours=1)),
    "getMinutes": _time_part(lambda moment: moment.minute, timedelta(minutes=1)),
    "getSeconds": _time_part(lambda moment: moment.second, timedelta(seconds=1)),
    "getMilliseconds": _time_part(lambda moment: moment.microsecond // 1000, timedelta(milliseconds=1)),
}
