"""Keeping the secrets among a command's arguments out of `ps`."""

import re
import sys
from itertools import pairwise

from setproctitle import setproctitle

_OPTIONS = ("--database-url", "--broker-url", "--event-key", "--signing-key")
# One of those with its value joined to it, or an app's URL that may hold a password or a token.
_SECRET = re.compile(rf"^((?:{'|'.join(_OPTIONS)})=).*|(://).*[@?].*", re.DOTALL)


def hide_secrets() -> None:
    """In this process, and in those that are forked from it."""
    given = sys.argv[1:]
    if (shown := without_secrets(given)) != given:
        setproctitle(" ".join(["stepwell", *shown]))


def without_secrets(arguments: list[str]) -> list[str]:
    return [
        "***" if before in _OPTIONS else _SECRET.sub(r"\1\2***", argument)
        for before, argument in pairwise(["", *arguments])
    ]
