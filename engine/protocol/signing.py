"""Signatures. The SDKs parse a body and verify its RFC 8785 form, so the body itself can stay as it was written."""

import hmac
import json
import re

import jcs
import msgspec
from jcs.ntoj import convert2Es6Format

# Where msgspec's sorted output can differ from RFC 8785: integers that a double rounds, and characters beyond
# U+FFFF, which sort differently as UTF-16.
_NEEDS_JCS = re.compile(rb"[:,\[\s-]\d{16}|[\xf0-\xf4]|\\u[dD][89a-fA-F]")
_DECODER = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(convert2Es6Format(text).encode()))
_ENCODER = msgspec.json.Encoder(order="sorted")


def canonical(body: bytes) -> bytes:
    """The RFC 8785 form of a JSON object."""
    if not _NEEDS_JCS.search(body):
        return _ENCODER.encode(_DECODER.decode(body))
    text: str = jcs.canonicalize(json.loads(body), utf8=False)
    # JavaScript writes a lone surrogate as its escape.
    return text.encode("utf-8", "backslashreplace")


def signature_headers(body: bytes, signing_key: str | None, unix_time: int) -> dict[str, str]:
    if signing_key is None:
        return {}
    digest = hmac.digest(signing_key.encode(), canonical(body) + b"%d" % unix_time, "sha256")
    return {"x-inngest-signature": f"t={unix_time}&s={digest.hex()}"}
