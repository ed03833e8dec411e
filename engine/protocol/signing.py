"""Signatures. The SDKs parse a body and verify its RFC 8785 form, so the body itself can stay as it was written."""

import hmac
import json

import jcs
import msgspec
from jcs.ntoj import convert2Es6Format

# Sorts bytes into kinds, so that substring searches can do what a regular expression does ten times more slowly:
# a digit, what may come before a number, and the first byte of a character beyond U+FFFF.
_KINDS = bytes.maketrans(b"123456789,[ \t\r\n-\xf1\xf2\xf3\xf4D", b"0" * 9 + b":" * 7 + b"\xf0" * 4 + b"d")
_LONG_NUMBER = b":" + b"0" * 16
_DECODER = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(convert2Es6Format(text).encode()))
_ENCODER = msgspec.json.Encoder(order="sorted")


def canonical(body: bytes) -> bytes:
    """The RFC 8785 form of a JSON object."""
    # msgspec's sorted output differs from it only in integers that a double rounds, and in the order of keys with
    # characters beyond U+FFFF, whether written out or as escapes.
    kinds = body.translate(_KINDS)
    if _LONG_NUMBER not in kinds and b"\xf0" not in kinds and b"\\ud" not in kinds:
        return _ENCODER.encode(_DECODER.decode(body))
    text: str = jcs.canonicalize(json.loads(body), utf8=False)
    # JavaScript writes a lone surrogate as its escape.
    return text.encode("utf-8", "backslashreplace")


def signature_headers(body: bytes, signing_key: str | None, unix_time: int) -> dict[str, str]:
    if signing_key is None:
        return {}
    digest = hmac.new(signing_key.encode(), canonical(body) + b"%d" % unix_time, "sha256").hexdigest()
    return {"x-inngest-signature": f"t={unix_time}&s={digest}"}
