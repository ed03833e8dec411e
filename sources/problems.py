"""What is wrong with something that a source sent."""

from collections.abc import Iterator
from contextlib import contextmanager

from events import payloads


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
