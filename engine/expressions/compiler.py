"""From a tree to nested closures."""

from collections.abc import Callable, Iterable
from reprlib import repr as abbreviate
from typing import Any

from engine.expressions.functions import FUNCTIONS
from engine.expressions.limits import Budget, BudgetError, ExpressionError
from engine.expressions.syntax import Node
from engine.expressions.values import MISSING, is_key, is_truthy, kind_of, or_null, select

# Variables are numbered when compiled: `event`, `async`, then one for each enclosing macro.
Variables = dict[int, Any]
Program = Callable[[Variables, Budget], Any]

_MACRO_ARITIES = {"all": (3,), "exists": (3,), "exists_one": (3,), "filter": (3,), "map": (3, 4)}
_STEPS_PER_ERROR = 20
# What `type()` is compared with. JSON has one kind of number.
_TYPE_NAMES = {
    **dict.fromkeys(("int", "uint", "double"), "number"),
    "bool": "boolean",
    "string": "string",
    "list": "list",
    "map": "map",
    "null_type": "null",
}


def compile_node(node: Node, names: tuple[str, ...] = ("event", "async")) -> Program:
    if node.kind == "literal":
        constant = node.value
        return lambda variables, budget: constant
    if node.kind == "variable":
        return _variable(node, names)
    if node.kind == "call" and node.value in _MACRO_ARITIES:
        return _macro(node, names)
    parts = [compile_node(child, names) for child in node.children]
    match node.kind:
        case "index":
            return _index(node.children[1], *parts)
        case "and" | "or":
            stop_at = node.kind == "or"
            return lambda variables, budget: _short_circuit(parts, stop_at, variables, budget)
        case "choice":
            test, yes, no = parts
            return lambda variables, budget: (yes if is_truthy(test(variables, budget)) else no)(variables, budget)
        case "list":
            return lambda variables, budget: [or_null(part(variables, budget)) for part in parts]
        case "map":
            return lambda variables, budget: _make_map([part(variables, budget) for part in parts], budget)
    return _has(node, parts) if node.value == "has" else _call(node, parts)


def _variable(node: Node, names: tuple[str, ...]) -> Program:
    number = {name: number for number, name in enumerate(names)}.get(node.value)
    if number is None and (kind := _TYPE_NAMES.get(node.value)):
        return lambda variables, budget: kind
    if number is None:
        raise ExpressionError(f"Unknown variable {abbreviate(node.value)} {node.place}. Use event or async.")
    return lambda variables, budget: variables[number]


def _index(key_node: Node, owner: Program, key: Program) -> Program:
    field = key_node.value

    def read_field(variables: Variables, budget: Budget) -> Any:
        found = owner(variables, budget)
        return found.get(field, MISSING) if type(found) is dict else MISSING

    def read_computed(variables: Variables, budget: Budget) -> Any:
        computed = key(variables, budget)
        budget.read(computed)
        return select(owner(variables, budget), computed)

    return read_field if key_node.kind == "literal" and type(field) is str else read_computed


def _make_map(keys_and_values: list[Any], budget: Budget) -> dict[Any, Any]:
    keys = keys_and_values[::2]
    for key in keys:
        budget.read(key)
        if not is_key(key):
            raise ExpressionError(f"A map's keys must be strings or whole numbers (got {kind_of(key)}).")
    return dict(zip(keys, map(or_null, keys_and_values[1::2]), strict=True))


def _short_circuit(terms: Iterable[Program], stop_at: bool, variables: Variables, budget: Budget) -> Any:
    """Give the first term whose truth is `stop_at`, or else the last. As in CEL, such a term outweighs an error."""
    failure = None
    value = not stop_at
    for term in terms:
        try:
            value = term(variables, budget)
        except BudgetError:
            raise
        except ExpressionError as error:
            budget.spend(_STEPS_PER_ERROR)
            failure = failure or error
            continue
        if is_truthy(value) is stop_at:
            return value
    if failure:
        raise failure
    return value


def _has(node: Node, parts: list[Program]) -> Program:
    if [child.kind for child in node.children] != ["index"]:
        raise ExpressionError(f"has() {node.place} takes one field, as in has(event.data.id).")
    return lambda variables, budget: parts[0](variables, budget) is not MISSING


def _call(node: Node, parts: list[Program]) -> Program:
    name = node.value
    if (function := FUNCTIONS.get(name)) is None:
        raise ExpressionError(f"Unknown function {abbreviate(name)} {node.place}.")
    if not 0 <= len(parts) - function.arity <= function.optional:
        raise ExpressionError(f"Wrong number of arguments for {name}() {node.place}.")

    def call(variables: Variables, budget: Budget) -> Any:
        arguments = []
        for part in parts:
            argument = part(variables, budget)
            if argument is MISSING and not function.takes_missing:
                return False
            budget.read(argument)
            arguments.append(argument)
        if function.steps:
            budget.spend(function.steps)
        try:
            return function.run(budget, *arguments) if function.takes_budget else function.run(*arguments)
        except TypeError:
            problem = f"Cannot apply {name!r} to {' and '.join(map(kind_of, arguments))}."
        except ZeroDivisionError:
            problem = "Division by zero."
        except (ValueError, ArithmeticError):
            problem = f"A value for {name!r} is invalid or out of range."
        raise ExpressionError(problem)

    return call


def _macro(node: Node, names: tuple[str, ...]) -> Program:
    name = node.value
    if len(node.children) not in _MACRO_ARITIES[name] or node.children[1].kind != "variable":
        raise ExpressionError(f"{name}() {node.place} takes a name and an expression, as in items.{name}(x, x > 0).")
    collection_node, item_node, *body_nodes = node.children
    collection = compile_node(collection_node, names)
    bodies = [compile_node(body, (*names, item_node.value)) for body in body_nodes]
    test, transform = bodies[0], bodies[-1]
    keeps_all = name == "map" and len(bodies) == 1
    steps_per_item = 1 + sum(1 for body in body_nodes for _ in body.walk())
    number = len(names)

    def bind_each(items: Iterable[Any], variables: Variables, budget: Budget) -> Iterable[Any]:
        for item in items:
            budget.spend(steps_per_item)
            variables[number] = item
            yield item

    def run(variables: Variables, budget: Budget) -> Any:
        items = collection(variables, budget)
        if items is MISSING:
            return False
        if type(items) not in (list, dict):
            raise ExpressionError(f"Cannot apply {name!r} to {kind_of(items)}.")
        bound = bind_each(items, variables, budget)
        if name in ("all", "exists"):
            return is_truthy(_short_circuit((test for _ in bound), name == "exists", variables, budget))
        kept = (item for item in bound if keeps_all or is_truthy(test(variables, budget)))
        if name == "map":
            return [or_null(transform(variables, budget)) for _ in kept]
        return list(kept) if name == "filter" else len(list(kept)) == 1

    return run
