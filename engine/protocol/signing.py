"""Signatures. The SDKs parse a body and verify its RFC 8785 form, so the body itself can stay as it was written."""

import hmac
import json
import re
from contextlib import suppress
from urllib.parse import parse_qsl

import msgspec
from jcs._jcs import JSONEncoder
from jcs.ntoj import convert2Es6Format

SIGNATURE = "x-inngest-signature"

_MAX_SKEW_SECONDS = 300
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


def _as_javascript_writes(text: str) -> float | msgspec.Raw:
    value = float(text)
    is_written_alike = 1e-4 < abs(value) < 1e15 and not value.is_integer()
    return value if is_written_alike else msgspec.Raw(convert2Es6Format(text).encode())


_DECODER = msgspec.json.Decoder(float_hook=_as_javascript_writes)


def canonical(body: bytes) -> bytes:
    """The RFC 8785 form of a JSON object."""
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


def signature_headers(body: bytes, signing_key: str | None, unix_time: int, as_sent: bool = False) -> dict[str, str]:
    if signing_key is None:
        return {}
    return {SIGNATURE: f"t={unix_time}&s={_digest(body if as_sent else canonical(body), signing_key, unix_time)}"}


def is_signed(reply: bytes, signature: str, signing_key: str, unix_time: int) -> bool:
    """Whether an app that has the key signed this reply just now. Replies are signed as they are written."""
    try:
        parts = dict(parse_qsl(signature))
        signed_at, digest = int(parts["t"]), parts["s"].encode()
    except (KeyError, ValueError):
        return False
    # The Go SDK signs its reply before it adds a line break.
    expected = [_digest(form, signing_key, signed_at).encode() for form in (reply, reply.removesuffix(b"\n"))]
    return abs(unix_time - signed_at) <= _MAX_SKEW_SECONDS and any(hmac.compare_digest(digest, one) for one in expected)


def _in_utf16_order(fields: dict[str, object]) -> dict[str, object]:
    """The library's own sorting fails on a key with half an emoji."""
    return {key: fields[key] for key in sorted(fields, key=lambda key: key.encode("utf-16-be", "surrogatepass"))}


def _digest(message: bytes, signing_key: str, unix_time: int) -> str:
    # Unlike `hmac.digest`, this keeps the interpreter for a short message.
    return hmac.new(signing_key.encode(), message + b"%d" % unix_time, "sha256").hexdigest()
