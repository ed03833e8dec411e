"""A reported error and its causes, cut to a size that a page can show."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from events import payloads

LISTED_MESSAGE_LENGTH = 1_000  # of `error_message`, whatever the source

_MOST_CAUSES, _MOST_CHARACTERS, _MOST_STACK_CHARACTERS, _MOST_NAME_CHARACTERS = 10, 2_000, 16_000, 200
# The Python SDK sends no `cause`, but its traceback has the whole chain, the first exception first.
_PYTHON_LINK = re.compile(
    r"\n\n(The above exception was the direct cause of the following exception"
    r"|During handling of the above exception, another exception occurred):\n\n"
)
_PYTHON_FRAMES = re.compile(r"\A(?:Traceback \(most recent call last\):\n)?(?: .*\n)*+")
_LIBRARY = re.compile(r"[/\\](?:site-packages|dist-packages|node_modules|lib[/\\]python[\d.]+)[/\\]|\bnode:")


class StackLine(NamedTuple):
    text: str
    is_library: bool


@dataclass(frozen=True)
class Error:
    name: str
    message: str
    code: str = ""
    stack: str = ""
    relation: str = ""  # to the error before it in the chain

    @property
    def stack_lines(self) -> list[StackLine]:
        lines: list[StackLine] = []
        for text in _shorten(self.stack, _MOST_STACK_CHARACTERS).splitlines():
            # In Python the source follows its frame, and the ^^^ under it point at nothing once it has wrapped.
            is_source = bool(lines) and lines[-1].text.startswith('  File "') and text.startswith("    ")
            if text.strip(" ^~"):
                lines.append(StackLine(text, lines[-1].is_library if is_source else bool(_LIBRARY.search(text))))
        return lines


def read_chain(text: str) -> list[Error]:
    """The error, then what caused it, and so on."""
    chain: list[Error] = []
    reported = json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < 1_000 else digits)
    while len(chain) <= _MOST_CAUSES:
        fields = (
            reported if isinstance(reported, dict) and {"name", "message"} & reported.keys() else {"message": reported}
        )
        *earlier, stack = _PYTHON_LINK.split(_words(fields.get("stack")))
        code = _words(fields.get("code"))
        code = "" if code == "unknown" else code  # the Python SDK's word for having none
        error = _error(_words(fields.get("name")), _words(fields.get("message")), stack, code)
        chain.append(replace(error, relation="Caused by") if chain else error)
        links = list(zip(earlier[::2], earlier[1::2], strict=True))
        chain += [_python_cause(*link) for link in reversed(links[-_MOST_CAUSES:])]
        if (reported := fields.get("cause")) is None:
            break
    return chain[: _MOST_CAUSES + 1]


def _python_cause(traceback: str, link: str) -> Error:
    name, _, message = _PYTHON_FRAMES.sub("", traceback).partition(": ")
    error = _error(name, message, traceback if traceback.startswith("Traceback") else "")
    return replace(error, relation="While handling" if link.startswith("During") else "Caused by")


def _error(name: str, message: str, stack: str, code: str = "") -> Error:
    short_name, short_code = (_shorten(text, _MOST_NAME_CHARACTERS) for text in (name, code))
    return Error(short_name, _shorten(message, _MOST_CHARACTERS), short_code, stack)


def _words(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _shorten(text: str, most: int) -> str:
    """In the middle, since JavaScript's stacks begin with what matters and Python's end with it."""
    if len(text) > most:
        text = f"{text[: most // 2]}\n… {len(text) - most:,} characters left out …\n{text[-most // 2 :]}"
    return payloads.storable(text)
