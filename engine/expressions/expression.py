"""A compiled expression, and the equalities in it by which a wait can be indexed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from engine.expressions.compiler import Program, compile_node
from engine.expressions.functions import FUNCTIONS
from engine.expressions.limits import CACHED_EXPRESSIONS, Budget, ExpressionError
from engine.expressions.syntax import Node, parse
from engine.expressions.values import MISSING, kind_of, or_null, select, to_json, token_of

FieldPath = tuple[str, ...]


class Demand(NamedTuple):
    """A field of the incoming event, and the value that it must equal."""

    path: FieldPath
    value: Any
    is_correlated: bool  # the value comes from the run's own event


class Expression:
    """Holds no state between evaluations, so threads may share it. `incoming` is the `async` variable."""

    def __init__(self, source: str) -> None:
        tree = parse(source)
        self._program = compile_node(tree)
        self._equalities = [
            (path, compile_node(other), any(map(_is_own_event, other.walk()))) for path, other in _find_equalities(tree)
        ]

    def evaluate(self, event: Any, incoming: Any = None) -> Any:
        """The result as plain JSON: None if missing, an int for a whole double, text for a timestamp or duration."""
        return run_program(self._evaluate_as_json, event, incoming, Budget())

    def matches(self, event: Any, incoming: Any = None) -> bool:
        result = run_program(self._program, event, incoming, Budget())
        if type(result) is not bool and result is not MISSING:
            raise ExpressionError(f"A condition must give true or false (got {kind_of(result)}).")
        return result is True

    def equalities(self, event: Any) -> dict[FieldPath, str]:
        """For some of an incoming event's fields, the token that its `tokens_at` must include if it is to match."""
        return {path: token_of(value) for path, value, _ in self.demands(event)}

    def demands(self, event: Any) -> list[Demand]:
        found = []
        budget = Budget()
        for path, program, is_correlated in self._equalities:
            with suppress(ExpressionError):
                value = run_program(program, event, None, budget)
                budget.read(value)
                found.append(Demand(path, value, is_correlated))
        return found

    def _evaluate_as_json(self, variables: dict[int, Any], budget: Budget) -> Any:
        return to_json(budget, self._program(variables, budget))


@lru_cache(CACHED_EXPRESSIONS)
def compile_expression(source: str) -> Expression:
    return Expression(source)


def holds(source: str, event: Any, incoming: Any = None) -> bool:
    """Whether the condition is true. One that fails on this data is not."""
    try:
        return compile_expression(source).matches(event, incoming)
    except ExpressionError:
        return False


def tokens_at(incoming: Any, path: Sequence[str]) -> list[str]:
    """The tokens of the values that this field may equal. A missing field equals null, but not another missing one."""
    value = reduce(select, path, incoming)
    return [token_of(equal) for equal in ([None, MISSING] if value is None else [or_null(value)])]


def run_program(program: Program, event: Any, incoming: Any, budget: Budget) -> Any:
    try:
        return program({0: event, 1: MISSING if incoming is None else incoming}, budget)
    except RecursionError:
        raise ExpressionError("The data is nested too deeply.") from None


def _find_equalities(node: Node) -> Iterator[tuple[FieldPath, Node]]:
    if node.kind == "and":
        for term in node.children:
            yield from _find_equalities(term)
    elif (node.kind, node.value) == ("call", "=="):
        for side, other in (node.children, node.children[::-1]):
            if (path := _incoming_path(side)) and not any(map(_changes_while_waiting, other.walk())):
                yield path, other


def _incoming_path(node: Node) -> FieldPath:
    """The fields in `async.a["b"]`, or nothing for any other shape."""
    path: FieldPath = ()
    while node.kind == "index":
        node, key = node.children
        if key.kind != "literal" or type(key.value) is not str:
            return ()
        path = (key.value, *path)
    return path if _is_incoming(node) else ()


def _is_incoming(node: Node) -> bool:
    return (node.kind, node.value) == ("variable", "async")


def _is_own_event(node: Node) -> bool:
    return (node.kind, node.value) == ("variable", "event")


def _changes_while_waiting(node: Node) -> bool:
    return _is_incoming(node) or (node.kind == "call" and node.value in FUNCTIONS and FUNCTIONS[node.value].reads_clock)
