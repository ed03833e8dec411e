"""The RFC 8785 form of JSON, which is what most SDKs verify a signature against."""

import hashlib
import json
import re
from contextlib import suppress

import msgspec
from jcs._jcs import JSONEncoder
from jcs.ntoj import convert2Es6Format
from msgspec import Raw

Forms = dict[bytes, Raw]  # by the digest of the text that each was made from

# Sorts bytes into kinds, so that substring searches can do what a regular expression does ten times more slowly:
# a digit, what may come before a number, and the first byte of a character beyond U+FFFF.
_KINDS = bytes.maketrans(b"123456789,[ \t\r\n-\xf1\xf2\xf3\xf4D", b"0" * 9 + b":" * 7 + b"\xf0" * 4 + b"d")
_LONG_NUMBER = b":" + b"0" * 16
_STRING_END = rb'(?:[^"\\]++|\\.)*+"'
# From a character beyond U+FFFF, written out or as an escape, to the end of its string; and a colon if that is a key.
_WIDE_STRING = re.compile(rb"(?:[\xf0-\xf4]|\\u[dD])" + _STRING_END + rb"\s*+(:?)")
# Up to the end of the next integer of 16 digits or more that is outside a string, or else to the end of the text.
_UP_TO_LONG_INTEGER = re.compile(rb'(?:"' + _STRING_END + rb'|[^"\d]++|(?!\d{16,}+(?![.eE]))[-+.\deE]++)*+\d*+')
_ENCODER = msgspec.json.Encoder(order="sorted")


def _as_javascript_writes(text: str) -> float | Raw:
    value = float(text)
    is_written_alike = 1e-4 < abs(value) < 1e15 and not value.is_integer()
    return value if is_written_alike else Raw(convert2Es6Format(text).encode())


_DECODER = msgspec.json.Decoder(float_hook=_as_javascript_writes)


def canonical(body: bytes) -> bytes:
    """Of a JSON object or list."""
    # msgspec's sorted output differs from it only in integers that a double rounds, and in the order of keys with
    # characters beyond U+FFFF.
    kinds = body.translate(_KINDS)
    if _LONG_NUMBER in kinds:
        body = b".0".join(filter(None, _UP_TO_LONG_INTEGER.findall(body)))
    if not ((b"\xf0" in kinds or b"\\ud" in kinds) and b":" in _WIDE_STRING.findall(body)):
        with suppress(msgspec.DecodeError):  # half an emoji
            return _ENCODER.encode(_DECODER.decode(body))
    text: str = JSONEncoder(sort_keys=False).encode(json.loads(body, object_hook=_in_utf16_order))
    # JavaScript writes a lone surrogate as its escape.
    return text.encode("utf-8", "backslashreplace")


class _Call(msgspec.Struct, forbid_unknown_fields=True):
    event: Raw
    events: list[Raw]
    steps: dict[str, Raw]
    version: int
    use_api: bool
    ctx: Raw
    defers: Raw = msgspec.UNSET  # type: ignore[assignment]


def canonical_call(body: bytes, known: Forms) -> bytes:
    """The same, for a call. Every call of a run repeats its events and saved steps, so their forms are kept."""

    def form_of(part: Raw) -> Raw:
        if (digest := hashlib.sha256(part).digest()) not in known:
            known[digest] = Raw(canonical(b"[%b]" % part)[1:-1])
        return known[digest]

    with suppress(msgspec.DecodeError):  # half an emoji
        call = msgspec.json.decode(body, type=_Call)
        if all(map(str.isascii, call.steps)):  # or the keys might sort otherwise
            call.event, call.events = form_of(call.event), list(map(form_of, call.events))
            call.steps = {key: form_of(result) for key, result in call.steps.items()}
            call.ctx, call.defers = Raw(canonical(bytes(call.ctx))), call.defers and form_of(call.defers)
            return _ENCODER.encode(call)
    return canonical(body)


def _in_utf16_order(fields: dict[str, object]) -> dict[str, object]:
    """The library's own sorting fails on a key with half an emoji."""
    return {key: fields[key] for key in sorted(fields, key=lambda key: key.encode("utf-16-be", "surrogatepass"))}
