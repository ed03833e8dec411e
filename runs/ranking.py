"""Which functions a list of them shows, and in what order."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import NamedTuple

from runs.figures import Figures
from runs.filters import FunctionFilter
from ui.filters import InvalidFilter
from ui.paging import STALE_CURSOR, Page, page_of_ranked, read_cursor


class _Rank(NamedTuple):
    sort: str
    figures: tuple[float, ...]
    words: str
    key: str
    id: int


def _highest(figure: str) -> Callable[[Figures], tuple[float, ...]]:
    return lambda row: (getattr(row, figure) is None, -(getattr(row, figure) or 0))


def _latest(row: Figures) -> tuple[float]:
    queued_at: datetime | None = row.function.last_run_at  # type: ignore[attr-defined]
    return (-queued_at.timestamp() if queued_at else 0,)


def _worst(row: Figures) -> tuple[float, ...]:
    return not row.is_failing_now, -max(row.failure_rate or 0, row.retry_rate), -row.backlog, -row.volume


_BY_FIGURES: dict[str, Callable[[Figures], tuple[float, ...]]] = {
    "worst": _worst,
    "p90": _highest("p90_ms"),
    "last_run": _latest,
    **{figure: _highest(figure) for figure in ("volume", "failed", "failure_rate", "retrying", "backlog")},
}
_STATES: dict[str, Callable[[Figures], object]] = {
    # A function that its app has dropped is left out, unless it has runs to show.
    "": lambda row: not row.function.archived_at or row.volume or row.ended or row.retrying or row.backlog,
    "failing": lambda row: row.failed or row.retrying,
    "active": lambda row: not row.function.archived_at and not row.function.paused_at,
    "paused": lambda row: row.function.paused_at,
    "archived": lambda row: row.function.archived_at,
}


def rank_functions(filters: FunctionFilter, figures: Iterable[Figures], cursor: str | None, size: int) -> Page:
    chosen = filters.form.cleaned_data
    sort = chosen["sort"] or "worst"
    if cursor and read_cursor(cursor, _Rank).sort != sort:
        raise InvalidFilter(STALE_CURSOR)
    return page_of_ranked(filter(_STATES[chosen["state"]], figures), lambda row: _rank(row, sort), _Rank, cursor, size)


def _rank(row: Figures, sort: str) -> _Rank:
    function = row.function
    figures = tuple(map(float, _BY_FIGURES[sort](row))) if sort in _BY_FIGURES else ()
    words = {"name": function.name, "app": function.app.name}.get(sort, "")
    return _Rank(sort, figures, words.casefold(), function.key, function.id)
