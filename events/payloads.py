"""JSON that keeps its exact text: long integers, key order, NUL and half an emoji all survive."""

import json
import re
import secrets
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

MAX_DEPTH = 128

# msgspec refuses a lone surrogate even where it only slices. While it reads, this stands in for that escape's `\u`.
_MASK = secrets.token_hex(12)
_MAYBE_UNSTORABLE = re.compile(r"\\u(?:d[89a-f]|0000)", re.IGNORECASE)
# The first two branches step over an escaped backslash and a whole pair.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|\\u(?P<lone>d[89a-f][0-9a-f]{2})|(?P<nul>\\u0000)", re.IGNORECASE)
_UNSTORABLE_CHARACTER = re.compile(f"[\0\ud800-\udfff]|{_MASK}....")
_MALFORMED_AT = re.compile(r"\(byte (\d+)\)")


class InvalidJSON(ValueError):
    pass


class NotFinite(InvalidJSON):
    """NaN or an infinity, which Python writes but JSON, PostgreSQL and JavaScript cannot read."""


def to_text(body: bytes) -> str:
    try:
        return body.decode(json.detect_encoding(body))
    except UnicodeDecodeError as error:
        raise InvalidJSON(f"not valid JSON: byte {error.start} is not {error.encoding.upper()} text") from None


def decode(text: str, shape: type[T]) -> T:
    """Check all of `text` and read it as `shape`. Pass `Raw` parts through `exact` and strings through `storable`."""
    if _MAYBE_UNSTORABLE.search(text):
        text = _ESCAPES.sub(lambda found: _MASK + found["lone"] if found["lone"] else found[0], text)
    try:
        # Raw parts are only skimmed, so read everything once to find bad numbers and deep nesting.
        value = msgspec.json.decode(text)
        if _is_too_deep(value, text):
            raise RecursionError
        return msgspec.json.decode(text, type=shape)
    except RecursionError:
        raise InvalidJSON(f"nested more than {MAX_DEPTH} levels deep") from None
    except msgspec.ValidationError as error:
        raise InvalidJSON(f"not as expected: {storable(str(error))}") from None
    except msgspec.DecodeError as error:
        position = _MALFORMED_AT.search(str(error))
        if position and text.encode()[int(position[1]) :].startswith((b"NaN", b"Infinity")):
            raise NotFinite("not valid JSON: it holds NaN or Infinity") from None
        raise InvalidJSON(f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}") from None


def exact(raw: msgspec.Raw | bytes) -> str:
    """A part of what `decode` read, as it was written."""
    return str(raw, "utf-8").replace(_MASK, "\\u")


def is_object(raw: msgspec.Raw | bytes) -> bool:
    return memoryview(raw)[0] == ord("{")


def encode(value: object) -> str:
    """JSON text of a value that may hold `Raw` parts."""
    return exact(msgspec.json.encode(value))


def storable(text: str) -> str:
    """Text for a `text` column, which can hold neither NUL nor a lone surrogate."""
    return _UNSTORABLE_CHARACTER.sub("\ufffd", text)


def queryable(text: str) -> str:
    """JSON text that `jsonb` accepts."""
    return _replace_escapes(text, ("lone", "nul"))


def without_lone_surrogates(text: str) -> str:
    return _replace_escapes(text, ("lone",))


def _replace_escapes(text: str, kinds: tuple[str, ...]) -> str:
    if not _MAYBE_UNSTORABLE.search(text):
        return text
    return _ESCAPES.sub(lambda found: "\\ufffd" if found.lastgroup in kinds else found[0], text)


def _is_too_deep(value: Any, text: str) -> bool:
    if text.count("{") + text.count("[") <= MAX_DEPTH:
        return False
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if type(parent) in (dict, list)
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
        if not level:
            return False
    return True
