"""Signatures. The SDKs parse a body and verify its RFC 8785 form, so the body itself can stay as it was written."""

import hmac
from functools import lru_cache
from urllib.parse import parse_qsl

from engine.protocol.canonical import Forms, canonical, canonical_call

SIGNATURE = "x-inngest-signature"

_MAX_SKEW_SECONDS = 300


def signature_headers(
    body: bytes, signing_key: str | None, unix_time: int, as_sent: bool = False, known: Forms | None = None
) -> dict[str, str]:
    """`known` is for a call with large parts, and keeps their forms for the run's next one."""
    if signing_key is None:
        return {}
    if not as_sent:
        body = canonical(body) if known is None else canonical_call(body, known)
    return {SIGNATURE: f"t={unix_time}&s={_digest(body, signing_key, unix_time)}"}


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


def _digest(message: bytes, signing_key: str, unix_time: int) -> str:
    signer = _keyed(signing_key).copy()
    signer.update(message)
    signer.update(b"%d" % unix_time)
    return signer.hexdigest()


@lru_cache(maxsize=64)
def _keyed(signing_key: str) -> hmac.HMAC:
    """Keying costs as much as signing a small call."""
    return hmac.new(signing_key.encode(), digestmod="sha256")
