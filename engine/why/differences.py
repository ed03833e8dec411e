"""How an event differs from what a wait wants, and which names could be mistaken for one another. No I/O."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache, reduce
from itertools import islice
from typing import Any, NamedTuple

from engine.expressions import ExpressionError, compile_expression, why_failed, why_false
from engine.expressions.expression import Demand, FieldPath
from engine.expressions.limits import Budget
from engine.expressions.reasons import field_name, show
from engine.expressions.values import MISSING, equal, kind_of, select
from engine.why.waiters import Waiter, as_text
from events.store import StoredEvent

_MOST_FIELDS, _MOST_SEARCHED = 3, 2_000
_LEAST_LIKENESS = 0.7


class Difference(NamedTuple):
    words: str
    is_slip: bool  # the event looks meant for this wait, where most are simply for other runs


def difference_of(waiter: Waiter, event: StoredEvent) -> Difference:
    """For an event that fails the wait's condition."""
    condition, own = waiter.wait.condition or "", waiter.trigger.value
    try:
        if unmet := [one for demand in waiter.demands if (one := _unmet(demand, event.value))]:
            words = ", and ".join(one.words for one in unmet[:_MOST_FIELDS])
            return Difference(words, all(one.is_slip for one in unmet))
        compile_expression(condition).matches(own, event.value)
    except ExpressionError as error:
        return Difference(_plain(why_failed(condition, own, error, event.value)), True)
    return Difference(_plain(why_false(condition, own, event.value)), False)


def similar_names(name: str, known: Iterable[str]) -> list[str]:
    """The likest first."""
    scored = [(-likeness, other) for other in known if other != name and (likeness := _likeness(name, other))]
    return [other for _, other in sorted(scored)]


@lru_cache(maxsize=8_192)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _unmet(demand: Demand, incoming: Any) -> Difference | None:
    found, name = reduce(select, demand.path, incoming), field_name(demand.path)
    if equal(Budget(), found, demand.value):
        return None
    if demand.value is MISSING:
        return Difference(f"{name} was {show(found)} where the run's own event has no value to compare it with", True)
    wanted, text = as_text(demand.value), as_text(found)
    if wanted and found is MISSING and (elsewhere := _find(incoming["data"], wanted)):
        words = f"{name} was missing where the wait needs {show(demand.value)}, which was in {field_name(elsewhere)}"
        return Difference(words, True)
    is_alike = bool(wanted and text and wanted.strip().lower() == text.strip().lower())
    if is_alike and kind_of(found) != kind_of(demand.value):
        sent, needed = (f"the {kind_of(value)} {show(value)}" for value in (found, demand.value))
        return Difference(f"{name} was {sent} where the wait needs {needed}", True)
    return Difference(f"{name} was {show(found)} where the wait needs {show(demand.value)}", is_alike)


def _find(data: Any, wanted: str) -> FieldPath | None:
    fields = islice(_fields(("data",), data), _MOST_SEARCHED)
    return next((path for path, value in fields if as_text(value) == wanted), None)


def _fields(path: FieldPath, value: Any) -> Iterator[tuple[FieldPath, Any]]:
    yield path, value
    if type(value) is dict:
        for key, item in value.items():
            yield from _fields((*path, key), item)


def _likeness(name: str, other: str) -> float:
    """Of the words that they do not share at either end, since many names have one prefix. 0 if it is slight."""
    own, others, shared = words_of(name), words_of(other), 0
    while own and others and own[0] == others[0]:
        own, others, shared = own[1:], others[1:], shared + 1
    while own and others and own[-1] == others[-1]:
        own, others, shared = own[:-1], others[:-1], shared + 1
    if bool(own) != bool(others):
        return _LEAST_LIKENESS if shared > 1 else 0  # one has a prefix, or a version, that the other lacks
    matcher = SequenceMatcher(None, "".join(own), "".join(others))
    is_alike = all(
        ratio() >= _LEAST_LIKENESS for ratio in (matcher.real_quick_ratio, matcher.quick_ratio, matcher.ratio)
    )
    return matcher.ratio() if is_alike else 0


def _plain(reason: str) -> str:
    return reason.replace("`", "").rstrip(".")
