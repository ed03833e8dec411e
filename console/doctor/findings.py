from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    message: str  # unless all is well, it ends by saying what to do


def ok(message: str) -> Finding:
    return Finding("ok", message)


def warning(message: str) -> Finding:
    return Finding("warning", message)


def problem(message: str) -> Finding:
    return Finding("problem", message)
