"""Walks JSON of any length, holding only the value in hand. The standard library's scanner reads the values.

ijson does not fit: it turns half an emoji into "?", and gives neither a value's own text nor a line number.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from sources.files.text import too_large
from sources.problems import Unreadable, at

MOST_VALUE_LENGTH = 128 * 2**20

_SPACE = re.compile("[ \t\r\n\ufeff]*")  # files that were joined have byte-order marks inside
_LONGEST_TOKEN = 16  # a value that ends or fails this near the end of what is in hand may only be cut short
_DECODER = json.JSONDecoder()
_SKIMMER = json.JSONDecoder(object_pairs_hook=len)  # keeps no object: they take ten times their text in memory


class Cursor:
    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text, self._at, self._is_all = "", 0, False
        self._dropped = 0  # characters before `_text`
        self._counted, self._line, self._line_start = 0, 1, 0

    @property
    def _offset(self) -> int:
        return self._dropped + self._at

    def line(self) -> str:
        """Of what comes next."""
        self.peek()
        self._count_lines()
        return f"line {self._line:,}"

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or self._is_all:
                return self._text[self._at : self._at + 1]
            self._read_on()

    def value(self) -> Any:
        return self._scan(_DECODER)[0]

    def text(self) -> str:
        """The next value as it was written."""
        return self._scan(_SKIMMER)[1]

    def members(self) -> Iterator[str]:
        """The keys of the object that comes next. The caller reads each one's value."""
        for _ in self._entries("}"):
            if self.peek() != '"':
                raise self._malformed("Expecting property name enclosed in double quotes")
            key = self.value()
            if self.peek() != ":":
                raise self._malformed("Expecting ':' delimiter")
            self._at += 1
            yield key

    def items(self) -> Iterator[None]:
        """Stops before each item of the array that comes next, for the caller to read it."""
        return self._entries("]")

    def unexpected(self, cause: str) -> Unreadable:
        """A problem with what comes next."""
        place = f"{self.line()}, column {self._offset - self._line_start + 1:,}"
        return Unreadable(cause if self.peek() else "This is not valid JSON. It is cut short.", place)

    def check_length(self, length: int) -> None:
        if length > MOST_VALUE_LENGTH:
            with at(self.line()):
                raise too_large("One span, history or run", MOST_VALUE_LENGTH)

    def _scan(self, decoder: json.JSONDecoder) -> tuple[Any, str]:
        self.peek()
        while True:
            try:
                value, end = decoder.raw_decode(self._text, self._at)
                if not self._may_go_on(end):
                    text, self._at = self._text[self._at : end], end
                    return value, text
            except json.JSONDecodeError as error:
                position = len(self._text) if error.msg.startswith("Unterminated string") else error.pos
                if not self._may_go_on(position):
                    self._at = position
                    raise self._malformed(error.msg.removesuffix(" at")) from None
            except RecursionError:
                raise Unreadable("The JSON is nested too deeply.", self.line()) from None
            except ValueError:
                raise Unreadable("A number has too many digits.", self.line()) from None
            self._read_on()

    def _entries(self, closer: str) -> Iterator[None]:
        self.peek()
        self._at += 1
        if self.peek() != closer:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
            if self.peek() != closer:
                raise self._malformed(f"Expecting ',' or '{closer}'")
        self._at += 1

    def _may_go_on(self, position: int) -> bool:
        return not self._is_all and position > len(self._text) - _LONGEST_TOKEN

    def _read_on(self) -> None:
        """At least doubles what is in hand, so that a long value is scanned only a few times."""
        self._count_lines()
        held, added = [self._text[self._at :]], 0
        self.check_length(len(held[0]))
        while added <= min(len(held[0]), MOST_VALUE_LENGTH - len(held[0])) and not self._is_all:
            held.append(next(self._pieces, ""))
            added, self._is_all = added + len(held[-1]), not held[-1]
        self._text, self._dropped, self._at, self._counted = "".join(held), self._offset, 0, 0

    def _count_lines(self) -> None:
        if breaks := self._text.count("\n", self._counted, self._at):
            self._line += breaks
            self._line_start = self._dropped + self._text.rindex("\n", self._counted, self._at) + 1
        self._counted = self._at

    def _malformed(self, cause: str) -> Unreadable:
        return self.unexpected(f"This is not valid JSON. {cause}.")
