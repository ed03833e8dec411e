"""What a measure says about each thing that a rule covers."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from django.utils.text import Truncator

WHOLE = ""  # the subject that is the rule's whole scope
_NEAR = 0.8


class CannotEvaluate(Exception):
    pass


class Level(IntEnum):
    SILENT = 0  # nothing has happened that would show it to be well or not
    CLEAR = 1
    NEAR = 2
    OVER = 3


class Finding(NamedTuple):
    sentence: str
    href: str
    app: str = ""  # what it is about, for programs
    function: str = ""


class Reading(NamedTuple):
    subject: str  # a function, an error group, an app or an event
    level: Level
    value: float | None
    explain: Callable[[], Finding]  # few readings are ever put into words
    is_enough: bool = True  # to fire on


class Assessment(NamedTuple):
    readings: list[Reading]
    summary: Reading  # what the rule's row shows


def level_of(value: float, threshold: float) -> Level:
    return Level.OVER if value > threshold else Level.NEAR if value > _NEAR * threshold else Level.CLEAR


def by_worst(readings: list[Reading]) -> Assessment:
    def badness(reading: Reading) -> tuple[bool, Level, float]:
        return reading.is_enough and reading.level > Level.SILENT, reading.level, reading.value or 0

    return Assessment(readings, max(readings, key=badness))


def by_count(readings: list[Reading], when_none: Finding) -> Assessment:
    """For a measure that reads only what is wrong."""
    if not readings:
        return Assessment([], Reading(WHOLE, Level.CLEAR, 0, lambda: when_none))
    first, *others = readings
    if not others:
        return Assessment(readings, first)
    total = sum(reading.value or 0 for reading in readings)
    summary = Finding(f"{first.explain().sentence} And {len(others):,} more.", "")  # no one list has them all
    return Assessment(readings, Reading(WHOLE, Level.OVER, total, lambda: summary))


def clip(text: str, length: int = 80) -> str:
    """Users' text on one line, so that it cannot pass for a line of the message."""
    return Truncator(" ".join(text[: 4 * length].split())).chars(length)
