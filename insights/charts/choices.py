"""How a query's result is to be shown, and which of its columns suit each part of a chart."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from urllib.parse import urlencode

from django.http import QueryDict

from events.payloads import storable
from insights.queries.results import Result

MOST_SERIES = 6  # there are so many colours
NO_SPLIT = "-"
_LONGEST_NAME = 80


@dataclass(frozen=True)
class Choice:
    """Columns are given by name. One that is left empty, or that a result lacks, gets a default."""

    view: str = "table"
    label: str = ""
    values: tuple[str, ...] = ()
    split: str = ""

    @classmethod
    def read(cls, query: QueryDict) -> Self:
        view = query.get("view", "")
        label, split, *values = (
            storable(name[:_LONGEST_NAME])
            for name in (query.get("label", ""), query.get("split", ""), *query.getlist("value")[:MOST_SERIES])
        )
        return cls(view if view in ("bar", "line") else "table", label, tuple(values), split)

    @property
    def is_full(self) -> bool:
        return len(self.values) == MOST_SERIES

    @property
    def axes(self) -> str:
        chosen = [("label", self.label), *(("value", name) for name in self.values), ("split", self.split)]
        return urlencode([pair for pair in chosen if pair[1]])

    @property
    def query(self) -> str:
        """What `read` reads."""
        return "&".join(filter(None, ["" if self.view == "table" else f"view={self.view}", self.axes]))


class Columns:
    """A result's columns by name. SQL lets names repeat, so a second `count` is `count (2)`."""

    def __init__(self, result: Result) -> None:
        self._rows, seen = result.rows, Counter[str]()
        self.kinds: dict[str, str] = {}
        for column in result.columns:
            name = column.name
            while name in self.kinds:
                seen[column.name] += 1
                name = f"{column.name} ({seen[column.name] + 1})"
            self.kinds[name] = column.kind

    @cached_property
    def names(self) -> list[str]:
        return list(self.kinds)

    @cached_property
    def numbers(self) -> list[str]:
        return self._of_kind("number")

    @property
    def can_be_charted(self) -> bool:
        return bool(self._rows and self.numbers)

    def cells(self, name: str) -> list[str | None]:
        place = self.names.index(name)
        return [row[place] for row in self._rows]

    def complete(self, choice: Choice) -> Choice:
        label = choice.label if choice.label in self.kinds else self._usual_label(choice.view)
        values = tuple(name for name in self.numbers if name in choice.values) or self._usual_values(label)
        is_known = choice.split == NO_SPLIT or choice.split in self.kinds
        split = choice.split if is_known else self._usual_split(label)
        return replace(choice, label=label, values=values, split=split)

    def _of_kind(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def _usual_label(self, view: str) -> str:
        times, texts = self._of_kind("time"), self._of_kind("text", "boolean")
        likely = times + texts if view == "line" or self.names[0] in times else texts + times
        return (likely or self.names)[0]

    def _usual_values(self, label: str) -> tuple[str, ...]:
        """Columns share an axis only if their names end in one unit, as `mean_ms` and `p95_ms` do."""
        numbers = [name for name in self.numbers if name != label] or self.numbers
        units = [name.rpartition("_")[2] for name in numbers]
        [(commonest, _)] = Counter(units).most_common(1)
        return tuple(name for name, unit in zip(numbers, units, strict=True) if unit == commonest)[:MOST_SERIES]

    def _usual_split(self, label: str) -> str:
        """When labels repeat, the column that tells their rows apart. One that is new in every row is no series."""
        labels = self.cells(label)
        for name in self._of_kind("text", "boolean") if len(set(labels)) < len(labels) else ():
            cells = self.cells(name)
            if len(set(cells)) < len(set(zip(labels, cells, strict=True))) == len(labels):
                return name
        return NO_SPLIT
