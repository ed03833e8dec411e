import uuid
from functools import lru_cache


@lru_cache(maxsize=4096)
def as_uuid(number: int | None) -> uuid.UUID:
    """The SDKs and REST clients expect UUIDs where Stepwell has numbers."""
    return uuid.UUID(int=number or 0, version=4)
