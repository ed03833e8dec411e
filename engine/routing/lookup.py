from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

Row = TypeVar("Row")


class Lookup(Generic[Row]):
    """Rows by key as a pass sees them. Keys announced beforehand are loaded together, with the first that is needed."""

    def __init__(self, load: Callable[[list[str]], dict[str, Row]]) -> None:
        self._load = load
        self._rows: dict[str, Row | None] = {}
        self._expected: set[str] = set()
        self.changed: dict[str, Row | None] = {}

    def expect(self, keys: Iterable[str | None]) -> None:
        self._expected.update(key for key in keys if key)

    def know(self, rows: dict[str, Row]) -> None:
        for key, row in rows.items():
            self._rows.setdefault(key, row)

    def get(self, key: str) -> Row | None:
        if key not in self._rows:
            keys, self._expected = [one for one in {key, *self._expected} if one not in self._rows], set()
            self._rows |= dict.fromkeys(keys) | self._load(keys)
        return self._rows[key]

    def put(self, key: str, row: Row | None) -> None:
        self._rows[key] = self.changed[key] = row
