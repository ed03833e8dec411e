"""Checks a parsed piece of JSON against the shape that its format gives it."""

from typing import Any, TypeVar

import msgspec

from sources.problems import Unreadable

T = TypeVar("T")


class Shape(msgspec.Struct, rename="camel", gc=False):
    """Unknown fields are ignored."""


def shaped(piece: Any, shape: type[T], what: str) -> T:
    """A number may be written as a string, as 64-bit ones usually are."""
    try:
        return msgspec.convert(piece, shape, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise Unreadable(f"{what} is not as expected: {error}.") from None
