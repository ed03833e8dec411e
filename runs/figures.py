"""Volume, failure rate and backlog for each function."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q

from access.models import Environment
from runs.control import backlog_of
from runs.models import Function, Run, Status
from ui.filters import TimeRange


@dataclass(frozen=True)
class Figures:
    function: Function
    backlog: int
    volume: int = 0
    completed: int = 0
    failed: int = 0
    retrying: int = 0

    @property
    def ended(self) -> int:
        return self.failed + self.completed

    @property
    def failure_rate(self) -> float | None:
        return self.failed / self.ended if self.ended else None


def function_figures(environment: Environment, functions: Iterable[Function], span: TimeRange) -> list[Figures]:
    """Worst first. A function that its app has dropped is left out unless it has runs to show."""
    ended = span.lookups("ended_at")
    counted = (
        Run.objects.filter(environment=environment)
        .within(span.since, None)
        .values("function")
        .annotate(
            volume=Count("started_at", filter=Q(**span.lookups("started_at"))),
            completed=Count("status", filter=Q(status=Status.COMPLETED, **ended)),
            failed=Count("status", filter=Q(status=Status.FAILED, **ended)),
            retrying=Count("status", filter=Q(status=Status.RETRYING)),
        )
    )
    counts: dict[Any, dict[str, Any]] = {row.pop("function"): row for row in map(dict, counted)}
    backlog = backlog_of(environment)
    figures = [
        Figures(function, backlog.get(function.id, 0), **counts.get(function.id, {}))
        for function in functions
        if function.id in counts or not function.archived_at
    ]
    return sorted(figures, key=lambda row: (-(row.failure_rate or 0), -row.retrying, -row.volume, row.function.key))
