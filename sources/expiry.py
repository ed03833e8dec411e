"""Refusing history from before the point that deletion has reached. The charts may have counted it already."""

from collections.abc import Callable

from runs.models import Retention
from ui.formats import format_minute

Refuse = Callable[[str], None]  # is told why, once for each thing that is not stored


def why_expired(what: str, retention: Retention) -> str:
    assert retention.horizon
    return (
        f"{what} ended before {format_minute(retention.horizon)}, so it is past {retention.words} and was not stored. "
        "Another environment can take it."
    )


class Refusals:
    """Counts them, and keeps the first cause."""

    def __init__(self) -> None:
        self.count, self.first_cause = 0, ""

    def __call__(self, cause: str) -> None:
        self.count += 1
        self.first_cause = self.first_cause or cause

    @property
    def words(self) -> str:
        """Empty if there were none."""
        return self.first_cause + (f" The same goes for {self.count - 1:,} more." if self.count > 1 else "")
