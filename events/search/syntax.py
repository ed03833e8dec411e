"""Reads what was typed into a search box: a whole value, or terms such as `user.id = 42` joined by `and`."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal

from django.core.exceptions import ValidationError

from events.payloads import storable

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_KEY = rf"[\w$@-]++|{_QUOTED}"
_BRACKETS = rf"\[(?:[0-9]{{1,9}}|\*|{_QUOTED})\]"
_PATH = rf"(?:{_KEY}|{_BRACKETS})(?:\.(?:{_KEY})|{_BRACKETS})*+"
_PATH_PART = re.compile(rf"\[(?P<index>[0-9]+|\*)\]|(?P<key>{_KEY})")
_TERM = re.compile(
    rf"""(?P<path>{_PATH})\s*(?P<operator>[!~]?[=<>][=<>~]*+)\s*(?P<value>{_QUOTED}|[^\s"']\S*+)?""", re.DOTALL
)
_AND = re.compile(r"\s+(?:and|&&)\s+", re.IGNORECASE)
_LONE_OPERATOR = re.compile(r"(?:^|\s)(?:[!~]?[=<>]+~?|~)(?:\s|$)")
_PADDED = re.compile(r"""[^\s"'=<>!]+=+""")  # as base64 ends
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,3})?")
_KEYWORDS = ("true", "false", "null")
_ORDERINGS = (">", ">=", "<", "<=")
_PREFIX = re.compile(r"^event\.data(?=[.[])")
_AS_ONE_VALUE = "To find this text as one value, put all of it in quotes."


@dataclass(frozen=True)
class Term:
    path: str | None  # in SQL/JSON path syntax; None is anywhere in the payload
    operator: str
    values: tuple[str, ...]  # as JSON, of which any will do

    @property
    def is_indexed(self) -> bool:
        """The index holds strings and numbers, and knows only whether one is there."""
        return self.operator == "==" and self.values[0] not in _KEYWORDS

    @property
    def json_path(self) -> str:
        # Lax mode steps through arrays, but with `**` it would visit their items twice.
        test = " || ".join(f"@ {self.operator} {value}" for value in self.values)
        return f"lax ${self.path} ? ({test})" if self.path else f"strict $.** ? ({test})"


@dataclass(frozen=True)
class Search:
    """An event matches if it has the `word` as its id, or if all the terms of any one reading hold."""

    word: str | None
    readings: tuple[tuple[Term, ...], ...]

    @property
    def ids(self) -> list[str]:
        """Stepwell's ids are in capitals, however they were pasted."""
        return [self.word, self.word.upper()] if self.word else []


def read_search(text: str) -> Search:
    """Raises `ValidationError` for what cannot be applied."""
    text = storable(text.strip())
    if re.fullmatch(_QUOTED, text, re.DOTALL):
        return Search(_unquote(text), ((Term(None, "==", _values(text)),),))
    if _TERM.match(text) and not _PADDED.fullmatch(text):
        terms = _terms(text)
        if re.search(r"\s", text):
            return Search(None, (terms,))
        # Without spaces, `a=b` may as well be a value that was pasted.
        return Search(text, (terms, (Term(None, "==", (_json(text),)),)))
    if _LONE_OPERATOR.search(text):
        raise ValidationError(f"Write a path and a value, such as user.id = 42 or items[0].sku = A1. {_AS_ONE_VALUE}")
    if text.startswith(('"', "'")):
        raise ValidationError("The quote that opens this must close at its end.")
    if text in _KEYWORDS:
        raise ValidationError(f"Name the field too, as in paid = {text}.")
    return Search(text, ((Term(None, "==", _values(text)),),))


def _terms(text: str) -> tuple[Term, ...]:
    terms, rest = [], text
    while found := _TERM.match(rest):
        rest = rest[found.end() :]
        if found["value"] is None:
            raise ValidationError("A quote is not closed." if rest else f"Give a value after {found['operator']}.")
        terms.append(_term(**found.groupdict()))
        if not rest:
            return tuple(terms)
        if not (joint := _AND.match(rest)):
            break
        rest = rest[joint.end() :]
    raise ValidationError(f"Cannot read “{rest.strip()}”. Join terms with and, and put a value with spaces in quotes.")


def _term(path: str, operator: str, value: str) -> Term:
    parts = _PATH_PART.finditer(_PREFIX.sub("", path))
    steps = "".join(f".{_json(_unquote(part['key']))}" if part["key"] else _index(part["index"]) for part in parts)
    if operator in ("=", "=="):
        return Term(steps, "==", _values(value))
    if operator not in _ORDERINGS:
        raise ValidationError(f"{operator} is not supported. Use =, or {', '.join(_ORDERINGS)} with a number.")
    if not _NUMBER.fullmatch(value):
        raise ValidationError(f"{operator} compares with a number. {_AS_ONE_VALUE}")
    return Term(steps, operator, (_number(value),))


def _index(text: str) -> str:
    return f"[{text if text == '*' else int(text)}]"


def _values(text: str) -> tuple[str, ...]:
    if text in _KEYWORDS:
        return (text,)
    return (_json(text), _number(text)) if _NUMBER.fullmatch(text) else (_json(_unquote(text)),)


def _number(text: str) -> str:
    return f"{Decimal(text):f}"


def _json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _unquote(text: str) -> str:
    if text.startswith("'"):
        return re.sub(r"\\(['\\])", r"\1", text[1:-1])
    try:
        return storable(json.loads(text, strict=False)) if text.startswith('"') else text
    except ValueError:
        raise ValidationError(r"In double quotes, write a backslash as \\.") from None
