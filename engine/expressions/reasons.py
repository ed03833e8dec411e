"""Says why a condition did not hold: which of its terms were false, and what they read.

Code stands between backticks, and there are no others in the text, so a page can tell code from words.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import islice
from typing import Any

from engine.expressions.compiler import compile_node
from engine.expressions.expression import run_program
from engine.expressions.limits import CACHED_EXPRESSIONS, Budget, ExpressionError
from engine.expressions.syntax import Node, parse
from engine.expressions.values import MISSING, is_truthy, select

_MOST_TERMS = _MOST_FIELDS = _MOST_ITEMS = 4
_LONGEST_CODE, _LONGEST_TEXT = 200, 60

_Path = tuple[Any, ...]


class _Term:
    """All that does not depend on the event is worked out once: the router explains every event that it filters out."""

    def __init__(self, node: Node, source: str) -> None:
        self.code = _code(source[slice(*node.span)])
        self.all_must_hold = node.kind == "and"
        self.parts = [_Term(child, source) for child in node.children] if node.kind in ("and", "or") else []
        self.fields = [(_label(path), path) for path in islice(dict.fromkeys(_paths(node)), _MOST_FIELDS)]
        self.program = compile_node(node)

    def false_parts(self, event: Any, budget: Budget) -> Iterator["_Term"]:
        """The smallest terms to blame, given that this one is false."""
        if not self.parts:
            yield self
        for part in self.parts:
            with suppress(ExpressionError):  # a false term outweighs one that fails
                if not self.all_must_hold or not is_truthy(run_program(part.program, event, None, budget)):
                    yield from part.false_parts(event, budget)

    def readings(self, event: Any) -> str:
        return ", ".join(f"{label} is {_show(reduce(select, path, event))}" for label, path in self.fields)


def why_false(source: str, event: Any) -> str:
    terms = list(islice(_term_of(source).false_parts(event, Budget()), _MOST_TERMS + 1))
    reasons = [f"{term.code} was false{': ' if term.fields else ''}{term.readings(event)}" for term in terms]
    return "; ".join([*reasons[:-1], "and more"] if len(reasons) > _MOST_TERMS else reasons)


def why_failed(source: str, event: Any, error: ExpressionError) -> str:
    reason = f"{_code(source)} failed: {_without_backticks(str(error))}"
    with suppress(ExpressionError):  # it may not even compile
        if readings := _term_of(source).readings(event):
            return f"{reason} Here {readings}."
    return reason


@lru_cache(CACHED_EXPRESSIONS)
def _term_of(source: str) -> _Term:
    return _Term(parse(source), source)


def _paths(node: Node) -> Iterator[_Path]:
    """Each field of the event that is named outright."""
    owner, path = node, []
    while owner.kind == "index" and owner.children[1].kind == "literal":
        owner, key = owner.children
        path.append(key.value)
    if path and (owner.kind, owner.value) == ("variable", "event"):
        yield tuple(reversed(path))
    else:
        for child in node.children:
            yield from _paths(child)


def _label(path: _Path) -> str:
    steps = "".join(f".{key}" if type(key) is str and key.isidentifier() else f"[{_show(key)}]" for key in path)
    return _shorten(f"event{steps}".removeprefix("event.data."), _LONGEST_TEXT)


def _show(value: Any, is_item: bool = False) -> str:
    if value is MISSING:
        return "missing"
    if type(value) is dict:
        return "an object" if value else "{}"
    if type(value) is list:
        if is_item or len(value) > _MOST_ITEMS:
            return f"a list of {len(value):,}"
        return _shorten(f"[{', '.join(_show(item, is_item=True) for item in value)}]", _LONGEST_TEXT)
    if type(value) is str:
        return _without_backticks(json.dumps(_shorten(value, _LONGEST_TEXT), ensure_ascii=False))
    return _shorten(json.dumps(value), _LONGEST_TEXT)


def _code(source: str) -> str:
    return f"`{_without_backticks(_shorten(source.strip(), _LONGEST_CODE))}`"


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def _without_backticks(text: str) -> str:
    """They occur only in strings, where JSON and CEL both know this escape."""
    return text.replace("`", "\\u0060")
