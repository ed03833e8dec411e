"""A ledger as pages word it: "247 failed: 241 recovered, 4 failed again, 2 not replayed"."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from runs.ledger import UNRECOVERED, Ledger, Recovery

# What is done comes first, and what is left to do last.
_ORDER = (Recovery.RECOVERED, Recovery.DISMISSED, Recovery.REPLAYING, *UNRECOVERED)
_EVEN_AT_ZERO = (Recovery.RECOVERED, *UNRECOVERED)


class Clause(NamedTuple):
    state: str
    words: str
    chains: int
    href: str


@dataclass(frozen=True)
class Sentence:
    ledger: Ledger
    runs_url: str
    query: str  # the runs filter that it counts, which is never empty

    @property
    def href(self) -> str:
        return self._to("all")

    @property
    def unrecovered_href(self) -> str:
        return self._to("unrecovered")

    @property
    def unrecovered_query(self) -> str:
        return f"{self.query}&recovery=unrecovered"

    @property
    def dismissed(self) -> int:
        return self.ledger.counts[Recovery.DISMISSED]

    @property
    def clauses(self) -> list[Clause]:
        counts = self.ledger.counts
        shown = (state for state in _ORDER if counts[state] or state in _EVEN_AT_ZERO)
        return [Clause(one.value, f"{counts[one]:,} {one.label.lower()}", counts[one], self._to(one)) for one in shown]

    @cached_property
    def brief_clauses(self) -> list[Clause]:
        return [clause for clause in self.clauses if clause.chains]

    @property
    def meter(self) -> list[tuple[str, int, int]]:
        """Each state, with where its part of the bar begins and how long it is."""
        clauses = self.brief_clauses
        starts = accumulate((clause.chains for clause in clauses), initial=0)
        return [(clause.state, start, clause.chains) for clause, start in zip(clauses, starts, strict=False)]

    def _to(self, state: str) -> str:
        return f"{self.runs_url}?{self.query}&recovery={state}"
