"""What is wrong with something that a source sent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from events import payloads

Refuse = Callable[[str], None]  # is told why, once for each thing that is not stored


class Unreadable(ValueError):
    """Reads as `place: place: cause`, the widest place first."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(payloads.storable(f"{place}: {cause}" if place else cause))


@contextmanager
def at(place: str) -> Iterator[None]:
    """Adds a place, such as a file or "event 12", to the problems found inside."""
    try:
        yield
    except Unreadable as problem:
        raise type(problem)(str(problem), place) from None


class Refusals:
    """Counts them, and keeps the first cause."""

    def __init__(self) -> None:
        self.count, self.first_cause = 0, ""

    def __call__(self, cause: str) -> None:
        self.count += 1
        self.first_cause = self.first_cause or cause

    @property
    def words(self) -> str:
        """Empty if there were none."""
        return self.first_cause + (f" The same goes for {self.count - 1:,} more." if self.count > 1 else "")
