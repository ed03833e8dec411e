"""What a query returned. Cells are PostgreSQL's own text, so no digit is lost and no type is out of range."""

from dataclasses import dataclass
from typing import Literal

from insights.queries.limits import MAX_RESULT_CHARACTERS, MAX_ROWS

Kind = Literal["number", "boolean", "time", "json", "text"]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    kind: Kind


@dataclass(frozen=True)
class Result:
    columns: list[Column]
    rows: list[list[str | None]]
    more_rows: bool
    cut: set[tuple[int, int]]  # the row and column of each cell that was too long, and now ends in an ellipsis
    duration_ms: float

    @property
    def truncated(self) -> bool:
        return self.more_rows or bool(self.cut)

    @property
    def notice(self) -> str:
        """What was left out, if anything was."""
        sentences = []
        if self.more_rows:
            why = "" if len(self.rows) == MAX_ROWS else f", as a result may have {MAX_RESULT_CHARACTERS:,} characters"
            first = "row is" if len(self.rows) == 1 else f"{len(self.rows):,} rows are"
            sentences.append(f"Truncated: only the first {first} included{why}.")
        if self.cut:
            cells = "1 long cell was" if len(self.cut) == 1 else f"{len(self.cut):,} long cells were"
            row, column = min(self.cut)
            sentences.append(f"{cells} cut short, at {len(self.rows[row][column] or '') - 1:,} characters.")
        return " ".join(sentences)
