"""Column types that the execution tables share."""

import ssl
import time
from collections.abc import Iterator
from itertools import product
from typing import Any, TypeVar

from django.db import models
from ulid import ULID

# A reference with no constraint and no index of its own. On tables that take thousands of rows a second, the
# constraint would lock the referenced row for every insert, and each table lists the indexes that it needs.
UNCHECKED: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "db_index": False}

_DIGITS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
ID_PATTERN = "[0-9A-HJKMNP-TV-Z]{26}"  # of `new_id`

_Set = TypeVar("_Set", contravariant=True)
_Get = TypeVar("_Get", covariant=True)


class IdField(models.TextField[_Set, _Get]):
    """Text compared byte by byte: fast to index, and ULIDs sort by time."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **{**options, "db_collation": "C"})

    def db_type(self, connection: Any) -> str:
        # Spelt apart from "text", for which Django would add a second, LIKE-only index to every primary key.
        return "pg_catalog.text"


def new_id() -> str:
    return str(ULID())


def new_ids() -> Iterator[str]:
    """For many at once, at a small part of the cost of `new_id`. Each 1,024 differ only in their last digits."""
    while True:
        # `os.urandom` would hand the interpreter to another thread, which costs far more than the id does.
        start = str(ULID((time.time_ns() // 10**6).to_bytes(6) + ssl.RAND_bytes(10)))[:-2]
        yield from (start + "".join(end) for end in product(_DIGITS, repeat=2))
