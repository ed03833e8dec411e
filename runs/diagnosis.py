"""The answer to a question that starts with why: one sentence, its evidence, and what to do about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Link:
    label: str
    href: str


@dataclass(frozen=True)
class Fix:
    """A button that posts these fields."""

    label: str
    href: str
    fields: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Diagnosis:
    kind: str
    sentence: str
    evidence: Sequence[Link] = ()
    fixes: Sequence[Fix] = ()
    needs_attention: bool = True  # not so for what is meant to happen, such as a sleep
