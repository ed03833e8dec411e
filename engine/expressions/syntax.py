"""From source text to a small tree, through cel-python's grammar."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from reprlib import repr as abbreviate
from typing import Any

from engine.expressions.limits import MAX_DEPTH, MAX_SOURCE_LENGTH, ExpressionError

# The stock string terminals backtrack exponentially: forty backslashes in an unclosed string take minutes.
# The stock keywords and `in` do not stop at the end of a word, and its lists and maps take no trailing comma.
_GRAMMAR_FIXES = r"""
%override STRING_LIT: /[rR]"[^"\n]*"|[rR]'[^'\n]*'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/
%override MLSTRING_LIT: /[rR]"{3}[\s\S]*?"{3}|[rR]'{3}[\s\S]*?'{3}/
    | /"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}/
%override literal: UINT_LIT | FLOAT_LIT | INT_LIT | MLSTRING_LIT | STRING_LIT
%override relation_in: relation _IN
%override list_lit: "[" [exprlist _TRAILING_COMMA?] "]"
%override map_lit: "{" [mapinits _TRAILING_COMMA?] "}"
_TRAILING_COMMA.2: /,(?=\s*[]}])/
_IN: /in\b/
"""
_KEYWORDS = {"true": True, "false": False, "null": None}
_OPERATORS = {
    "relation_lt": "<",
    "relation_le": "<=",
    "relation_gt": ">",
    "relation_ge": ">=",
    "relation_eq": "==",
    "relation_ne": "!=",
    "relation_in": "in",
    "unary_not": "!",
    "unary_neg": "unary -",
    "addition_add": "+",
    "addition_sub": "-",
    "multiplication_mul": "*",
    "multiplication_div": "/",
    "multiplication_mod": "%",
}
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2})|([xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))")
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))


@dataclass(frozen=True, slots=True)
class Node:
    """Operators and methods are calls, a method's receiver being its first argument. `a.b` is `a["b"]`."""

    kind: str  # literal, variable, index, call, list, map, and, or, choice
    children: tuple["Node", ...] = ()
    value: Any = None  # a literal's value, or the name of a variable or function
    place: str = ""
    span: tuple[int, int] = (0, 0)  # where it stands in the source

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def parse(source: str) -> Node:
    from lark import UnexpectedInput

    if len(source) > MAX_SOURCE_LENGTH:
        raise ExpressionError(f"The expression is longer than {MAX_SOURCE_LENGTH:,} characters.")
    try:
        tree = _parser().parse(source)
    except UnexpectedInput as error:
        found = str(getattr(error, "token", getattr(error, "char", "")))
        problem = f"Unexpected {abbreviate(found)}" if found else "Unfinished expression"
        raise ExpressionError(f"{problem} {_place(error)}.") from None
    return _simplify(tree, depth=1)


@cache
def _parser() -> Any:
    from lark import Lark

    # Only the grammar is needed, and importing its package would take a third of a second.
    package = find_spec("celpy")
    assert package is not None
    grammar = Path(str(package.origin)).with_name("cel.lark").read_text(encoding="utf-8")
    return Lark(
        grammar + _GRAMMAR_FIXES, parser="lalr", start="expr", maybe_placeholders=False, propagate_positions=True
    )


def _place(token: Any) -> str:
    return f"at line {token.line}, column {token.column}"


def _simplify(tree: Any, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise ExpressionError(f"The expression is nested more than {MAX_DEPTH} levels deep.")
    # Each level of precedence wraps the next, and so do parentheses.
    while len(tree.children) == 1 and hasattr(tree.children[0], "data") and tree.data not in ("list_lit", "map_lit"):
        tree = tree.children[0]
    return replace(_node(tree, depth), span=(tree.meta.start_pos, tree.meta.end_pos))


def _node(tree: Any, depth: int) -> Node:
    def nodes(*trees: Any) -> tuple[Node, ...]:
        return tuple(_simplify(child, depth + 1) for child in trees)

    def items(optional_list: list[Any]) -> list[Any]:
        return optional_list[0].children if optional_list else []

    match str(tree.data), tree.children:
        case "literal", [token]:
            return Node("literal", value=_literal(token))
        case "ident", [name] if name in _KEYWORDS:
            return Node("literal", value=_KEYWORDS[name])
        case "ident", [name]:
            return Node("variable", (), str(name), _place(name))
        case "member_dot", [owner, name]:
            return Node("index", (*nodes(owner), Node("literal", value=str(name))))
        case "member_index", [owner, key]:
            return Node("index", nodes(owner, key))
        case "ident_arg", [name, *arguments]:
            return Node("call", nodes(*items(arguments)), str(name), _place(name))
        case "member_dot_arg", [owner, name, *arguments]:
            return Node("call", nodes(owner, *items(arguments)), str(name), _place(name))
        case "relation" | "addition" | "multiplication" | "unary", [operator, right]:
            return Node("call", nodes(*operator.children, right), _OPERATORS[operator.data])
        case "list_lit" | "map_lit" as rule, contents:
            return Node(rule.removesuffix("_lit"), nodes(*items(contents)))
        case "expr", branches:
            return Node("choice", nodes(*branches))
        case "conditionalor" | "conditionaland" as rule, _:
            # A long run of alternatives is one level, not one for each operator.
            terms = []
            while len(tree.children) == 2:
                tree, last = tree.children
                terms.append(last)
            return Node(rule.removeprefix("conditional"), nodes(tree, *reversed(terms)))
    first_token = next(tree.scan_values(lambda _: True), None)
    raise ExpressionError(f"Unsupported syntax {_place(first_token)}." if first_token else "Unsupported syntax.")


def _literal(token: Any) -> str | int | float:
    text = str(token)
    try:
        if token.type.endswith("STRING_LIT"):
            raw = text[0] in "rR"
            quotes = 3 if token.type == "MLSTRING_LIT" else 1
            body = text[raw + quotes : -quotes]
            return body if raw else _ESCAPE.sub(_unescape, body)
        number = float(text) if token.type == "FLOAT_LIT" else int(text.rstrip("uU"), 16 if "x" in text else 10)
        if math.isfinite(number):
            return number
    except (KeyError, ValueError, OverflowError):
        pass
    raise ExpressionError(f"Invalid literal {abbreviate(text)} {_place(token)}.")


def _unescape(escape: re.Match[str]) -> str:
    octal, hexadecimal, letter = escape.groups()
    return _ESCAPED[letter] if letter else chr(int(octal, 8) if octal else int(hexadecimal[1:], 16))
