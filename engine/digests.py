"""Fixed-size keys for values that users choose, which may be of any length and hold any character."""

import hashlib
import json


def digest(*parts: object) -> str:
    return _hash(parts, 16).hex()


def short_digest(*parts: object) -> int:
    """For a `bigint` column, where a collision would cost only time."""
    return int.from_bytes(_hash(parts, 8), signed=True)


def _hash(parts: tuple[object, ...], size: int) -> bytes:
    return hashlib.blake2s(json.dumps(parts).encode(), digest_size=size).digest()
