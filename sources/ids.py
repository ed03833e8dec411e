"""Ids that follow from a source's own keys, so that a run can be named before it is stored, and is stored once."""

from base64 import b32encode
from hashlib import blake2b

_TO_ULID_DIGITS = bytes.maketrans(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", b"0123456789ABCDEFGHJKMNPQRSTVWXYZ")


def derived_id(environment_id: int, *key: str) -> str:
    """`key` says what kind of thing this is, and which: `"trace", trace_id`. The first digit is as in any ULID."""
    digest = blake2b(ascii((environment_id, *map(str, key))).encode(), digest_size=20).digest()
    return "7" + b32encode(digest).translate(_TO_ULID_DIGITS)[:25].decode()
