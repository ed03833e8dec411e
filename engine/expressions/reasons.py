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
_USUAL_OWNER = "event.data."  # it goes without saying where there is only one event

_Path = tuple[Any, ...]


class _Term:
    """All that does not depend on the event is worked out once: the router explains every event that it filters out."""

    def __init__(self, node: Node, source: str) -> None:
        self.code = _code(source[slice(*node.span)])
        self.all_must_hold = node.kind == "and"
        self.parts = [_Term(child, source) for child in node.children] if node.kind in ("and", "or") else []
        self.fields = [(_label(path), path) for path in islice(dict.fromkeys(_paths(node)), _MOST_FIELDS)]
        self.program = compile_node(node)

    def false_parts(self, event: Any, incoming: Any, budget: Budget) -> Iterator["_Term"]:
        """The smallest terms to blame, given that this one is false."""
        if not self.parts:
            yield self
        for part in self.parts:
            with suppress(ExpressionError):  # a false term outweighs one that fails
                if not self.all_must_hold or not is_truthy(run_program(part.program, event, incoming, budget)):
                    yield from part.false_parts(event, incoming, budget)

    def readings(self, event: Any, incoming: Any = None) -> str:
        variables = {"event": event} if incoming is None else {"event": event, "async": incoming}
        known = ((label, path) for label, path in self.fields if path[0] in variables)
        return ", ".join(
            f"{label if incoming else label.removeprefix(_USUAL_OWNER)} is {show(reduce(select, path, variables))}"
            for label, path in known
        )


def why_false(source: str, event: Any, incoming: Any = None) -> str:
    """`incoming` is the event that a wait was offered."""
    terms = list(islice(_term_of(source).false_parts(event, incoming, Budget()), _MOST_TERMS + 1))
    readings = [(term.code, term.readings(event, incoming)) for term in terms]
    reasons = [f"{code} was false{': ' if read else ''}{read}" for code, read in readings]
    return "; ".join([*reasons[:-1], "and more"] if len(reasons) > _MOST_TERMS else reasons)


def why_failed(source: str, event: Any, error: ExpressionError, incoming: Any = None) -> str:
    reason = f"{_code(source)} failed: {_without_backticks(str(error))}"
    with suppress(ExpressionError):  # it may not even compile
        if readings := _term_of(source).readings(event, incoming):
            return f"{reason} Here {readings}."
    return reason


@lru_cache(CACHED_EXPRESSIONS)
def _term_of(source: str) -> _Term:
    return _Term(parse(source), source)


def _paths(node: Node) -> Iterator[_Path]:
    """Each field of either event that is named outright, with its variable first."""
    owner, path = node, []
    while owner.kind == "index" and owner.children[1].kind == "literal":
        owner, key = owner.children
        path.append(key.value)
    if path and owner.kind == "variable" and owner.value in ("event", "async"):
        yield (owner.value, *reversed(path))
    else:
        for child in node.children:
            yield from _paths(child)


def _label(path: _Path) -> str:
    return field_name(path, _LONGEST_TEXT + len(_USUAL_OWNER) * (path[:2] == ("event", "data")))


def field_name(path: _Path, length: int = _LONGEST_TEXT) -> str:
    steps = "".join(f".{key}" if type(key) is str and key.isidentifier() else f"[{show(key)}]" for key in path)
    return _shorten(steps.removeprefix("."), length)


def show(value: Any, is_item: bool = False) -> str:
    if value is MISSING:
        return "missing"
    if type(value) is dict:
        return "an object" if value else "{}"
    if type(value) is list:
        if is_item or len(value) > _MOST_ITEMS:
            return f"a list of {len(value):,}"
        return _shorten(f"[{', '.join(show(item, is_item=True) for item in value)}]", _LONGEST_TEXT)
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
