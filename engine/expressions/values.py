"""The lenient rules for values: missing fields, equality, order, arithmetic and text.

Types are compared with `type()` throughout, because to `isinstance` a boolean is an integer.
"""

import json
import math
import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from engine.expressions.limits import Budget


class _Missing:
    def __bool__(self) -> bool:
        return False


MISSING = _Missing()
NUMBERS = (int, float)
_KINDS = {
    _Missing: "missing",
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "list",
    dict: "map",
    datetime: "timestamp",
    timedelta: "duration",
}


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value), "unknown")


def or_null(value: Any) -> Any:
    return None if value is MISSING else value


def is_truthy(value: Any) -> bool:
    """As in JavaScript, an empty list or map is true."""
    return bool(value) or type(value) in (list, dict)


def is_whole(value: Any) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def is_key(value: Any) -> bool:
    return type(value) is str or is_whole(value)


def select(owner: Any, key: Any) -> Any:
    if type(owner) is dict and is_key(key):
        return owner.get(key, MISSING)
    if type(owner) is list and is_whole(key) and 0 <= key < len(owner):
        return owner[int(key)]
    return MISSING


def equal(budget: Budget, left: Any, right: Any) -> bool:
    if left is MISSING or right is MISSING:
        return left is None or right is None
    if type(left) is not type(right):
        return type(left) in NUMBERS and type(right) in NUMBERS and left == right
    if type(left) not in (list, dict):
        budget.read(left)
        return bool(left == right)
    if len(left) != len(right):
        return False
    budget.spend(2 * len(left))
    if type(left) is list:
        return all(equal(budget, *pair) for pair in zip(left, right, strict=True))
    for key, value in left.items():
        budget.read(key)
        if key not in right or not equal(budget, value, right[key]):
            return False
    return True


def token_of(value: Any) -> str:
    """ASCII text that is the same for any two values that are `equal`, a missing one aside."""
    if is_whole(value):
        return hex(int(value))  # unlike str(), hex() takes any number of digits
    if type(value) in (str, float, bool):
        return json.dumps(value)
    return kind_of(value)


def is_member(budget: Budget, item: Any, collection: Any) -> bool:
    if type(collection) is dict:
        return select(collection, item) is not MISSING
    if type(collection) is not list:
        raise TypeError
    budget.spend(len(collection))
    return any(equal(budget, item, member) for member in collection)


def compare(holds: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    if left is MISSING or right is MISSING:
        return holds(left is not MISSING, right is not MISSING)
    if left is None:
        left = "" if type(right) is str else 0
    if right is None:
        right = "" if type(left) is str else 0
    if kind_of(left) != kind_of(right) or type(left) is list:
        raise TypeError
    return holds(left, right)


def add(budget: Budget, left: Any, right: Any) -> Any:
    if left is MISSING or right is MISSING:
        return right if left is MISSING else left
    types = {type(left), type(right)}
    if types == {list}:
        budget.spend(len(left) + len(right))
        return left + right
    if types <= {datetime, timedelta}:
        return left + right
    if types == {str} or kind_of(left) != kind_of(right):
        return to_text(budget, left) + to_text(budget, right)
    return calculate(operator.add, left, right)


def subtract(left: Any, right: Any) -> Any:
    return left - right if type(left) in (datetime, timedelta) else calculate(operator.sub, left, right)


def divide(left: Any, right: Any) -> Any:
    """JSON cannot tell 7 from 7.0, so division never truncates. Integers stay exact where they can."""
    return left // right if left % right == 0 else left / right


def remainder(left: Any, right: Any) -> Any:
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def calculate(operation: Callable[..., Any], *operands: Any) -> Any:
    if any(type(operand) not in NUMBERS for operand in operands):
        raise TypeError
    return bounded(operation(*operands))


def bounded(number: float) -> float:
    """Past 64 bits an integer becomes a double, so that repeated multiplication cannot grow without end."""
    if not math.isfinite(number):
        raise OverflowError
    return number if abs(number) < 2**64 else float(number)


def to_json(budget: Budget, value: Any) -> Any:
    """Copy a value as plain JSON. Each item is paid for, as shared sublists can make a small value vast."""
    budget.spend(2)
    budget.read(value)
    match value:
        case float() if value.is_integer() and abs(value) < 2**64:
            return int(value)  # 7 and 7.0 must make the same flow-control key
        case list():
            return [to_json(budget, item) for item in value]
        case dict():
            return {to_text(budget, key): to_json(budget, item) for key, item in value.items()}
        case datetime():
            return value.isoformat().replace("+00:00", "Z")
        case timedelta():
            return to_text(budget, value.total_seconds()) + "s"
    return or_null(value)


def to_text(budget: Budget, value: Any) -> str:
    value = to_json(budget, value)
    text = value if type(value) is str else json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    budget.read(text)
    return text
