"""JSON that keeps its exact text: long integers, key order, NUL and half an emoji all survive."""

import json
import re
import secrets
from functools import cache
from itertools import accumulate
from operator import countOf
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

MAX_DEPTH = 128
NULL = msgspec.Raw(b"null")

# msgspec refuses a lone surrogate even where it only slices. While it reads, this stands in for that escape's `\u`.
_MASK = secrets.token_hex(12)
_MAYBE_UNSTORABLE = re.compile(r"\\u(?:d[89a-f]|0000)", re.IGNORECASE)
# The first two branches step over an escaped backslash and a whole pair.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|\\u(?P<lone>d[89a-f][0-9a-f]{2})|(?P<nul>\\u0000)", re.IGNORECASE)
_UNSTORABLE_CHARACTER = re.compile(f"[\0\ud800-\udfff]|{_MASK}....")
_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
# An exponent or a fraction with more digits than `numeric` may be able to hold. The first two only rule it out quickly.
_LONG_EXPONENT, _LONG_FRACTION = re.compile(r"[eE][-+]?\d{4,}+\s*+[]},]"), re.compile(r"\.\d{1000}")
_LONG_NUMBERS = re.compile(
    _STRING + r"|(?P<long>-?\d++(?:\.\d{1000,}+(?:[eE][-+]?\d++)?|[.\d]*+[eE][-+]?\d{4,}+))|[-+.\deE]++"
)
_READ_WHOLE_UP_TO = 2**16
# Every digit as 0, and whatever can end a number as a comma.
_NUMBER_KINDS = bytes.maketrans(b"123456789E]} \t\r\n", b"000000000e,,,,,,")
_AS_SQUARE, _NOT_A_MARK = bytes.maketrans(b"{}", b"[]"), bytes(set(range(256)) - set(b'"[]{}'))
_AS_STEPS = bytes.maketrans(b"[]", b"\x01\xff")  # 1 and -1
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
        _check(text)
        if is_too_deep(text):
            raise RecursionError
        value: T = _decoder(shape).decode(text)  # type: ignore[arg-type]
        return value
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


def masked(text: str) -> str:
    """A string that `encode` can write even if it has a lone surrogate."""
    return _SURROGATE.sub(lambda found: f"{_MASK}{ord(found[0]):x}", text)


def is_object(raw: msgspec.Raw | bytes) -> bool:
    return memoryview(raw)[0] == ord("{")


def encode(value: object) -> str:
    """JSON text of a value that may hold `Raw` parts."""
    return exact(msgspec.json.encode(value))


def storable(text: str) -> str:
    """Text for a `text` column, which can hold neither NUL nor a lone surrogate."""
    return _UNSTORABLE_CHARACTER.sub("\ufffd", text)


def queryable(text: str) -> str:
    """The text of a JSON object in a form that `jsonb` accepts. A number that it may not hold becomes a string."""
    if _LONG_EXPONENT.search(text) or _LONG_FRACTION.search(text):
        text = _LONG_NUMBERS.sub(lambda found: f'"{found[0]}"' if found["long"] else found[0], text)
    return _replace_escapes(text, ("lone", "nul"))


def without_lone_surrogates(text: str) -> str:
    return _replace_escapes(text, ("lone",))


def is_too_deep(text: str, inside: int = 0) -> bool:
    """Measured on the text: a decoded value has lost whatever a repeated key replaced."""
    if text.count("{") + text.count("[") + inside <= MAX_DEPTH:
        return False
    brackets = _brackets(text)
    for _ in range(MAX_DEPTH - inside):
        brackets = brackets.replace(b"[]", b"")  # one level, from the innermost
    return bool(brackets)


def count_nested(text: str) -> int:
    """The objects and lists directly inside the outermost one, counted without building any."""
    depths = accumulate(memoryview(_brackets(text).translate(_AS_STEPS)).cast("b"))
    return countOf(depths, 1) - 1


def _brackets(text: str) -> bytes:
    """Those outside strings, all as square ones."""
    marks = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_SQUARE, _NOT_A_MARK)
    return re.sub(b'"[^"]*"', b"", marks.replace(b'""', b""))


def _check(text: str) -> None:
    """Raw parts are only skimmed, which passes any number. Reading them takes ten times their size in memory."""
    if len(text) > _READ_WHOLE_UP_TO and not _may_have_huge_number(text):
        _decoder(msgspec.Raw).decode(text)
        return
    try:
        msgspec.json.decode(text)
    except msgspec.ValidationError as error:
        raise msgspec.ValidationError(
            f"{error}. A number must fit a double, or be an integer of 4,300 digits at most"
        ) from None


def _may_have_huge_number(text: str) -> bool:
    """With under 200 digits and an exponent of two, a number is below 1e299."""
    kinds = text.encode().translate(_NUMBER_KINDS, b"+")
    return b"0" * 200 in kinds or re.search(rb"e000++(?:,|\Z)", kinds) is not None


def _replace_escapes(text: str, kinds: tuple[str, ...]) -> str:
    if not _MAYBE_UNSTORABLE.search(text):
        return text
    return _ESCAPES.sub(lambda found: "\\ufffd" if found.lastgroup in kinds else found[0], text)


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)
