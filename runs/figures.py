"""Each function's health, from the rollups."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from access.models import Environment
from runs.control import backlog_of
from runs.filters import FunctionScope
from runs.models import Function, Measure, Run, Status
from runs.rollups.reading import Tally, window_for
from ui.periods import MINUTE, Window, floor_to


@dataclass(frozen=True)
class Figures:
    function: Function
    volume: int
    volume_before: int
    completed: int
    failed: int
    retrying: int
    just_completed: int  # in this minute and the last, whatever the range
    backlog: int
    p90_ms: float | None

    @property
    def ended(self) -> int:
        return self.failed + self.completed

    @property
    def failure_rate(self) -> float | None:
        return failure_rate(self.failed, self.completed)

    @property
    def retry_rate(self) -> float:
        """How the function is doing now. In an outage this rises at once, long before any run has failed."""
        return failure_rate(self.retrying, self.just_completed) or 0

    @property
    def is_failing_now(self) -> bool:
        return self.retrying > 1 and self.retry_rate > 0.5

    @property
    def change(self) -> float | None:
        return change_in(self.volume, self.volume_before)


def change_in(volume: int, before: int) -> float | None:
    return volume / before - 1 if before else None


def just_ended(environment: Environment, status: str) -> dict[int, int]:
    """In this minute and the last."""
    return Tally(environment, Measure.ENDED, _just_now(), names=[status]).totals("owner")


def retrying_now(environment: Environment, owners: Collection[int] | None = None) -> dict[int, int]:
    return Tally(environment, Measure.OPEN, _just_now(), owners, [Status.RETRYING]).totals("owner")


def _just_now() -> Window:
    return Window(floor_to(timezone.now(), MINUTE) - MINUTE, None, MINUTE, 2)


def failure_rate(failed: int, completed: int) -> float | None:
    return failed / (failed + completed) if failed or completed else None


def load_figures(filters: FunctionScope, *other_parameters: str) -> tuple[Window, list[Figures]]:
    """In no order. Each function also gets its `last_run_id` and `last_run_at`."""
    functions = filters.matches(*other_parameters).annotate(
        last_run_id=of_last_run("id"), last_run_at=of_last_run("queued_at")
    )
    environment = filters.environment
    window = window_for(environment, filters.range)

    started = Tally(environment, Measure.STARTED, window).totals("owner")
    started_before = Tally(environment, Measure.STARTED, window.before).totals("owner")
    ended = Tally(environment, Measure.ENDED, window).totals("both")
    durations = Tally(environment, Measure.ENDED, window).durations("owner")
    retrying = retrying_now(environment)
    just_completed = just_ended(environment, Status.COMPLETED)
    backlog = backlog_of(environment)
    figures = [
        Figures(
            function,
            volume=started.get(function.id, 0),
            volume_before=started_before.get(function.id, 0),
            completed=ended.get((function.id, Status.COMPLETED), 0),
            failed=ended.get((function.id, Status.FAILED), 0),
            retrying=retrying.get(function.id, 0),
            just_completed=just_completed.get(function.id, 0),
            backlog=backlog.get(function.id, 0),
            p90_ms=durations[function.id][1].p90 if function.id in durations else None,
        )
        for function in functions
    ]
    return window, figures


def of_last_run(column: str) -> Subquery:
    """For annotating functions."""
    return Subquery(Run.objects.filter(function=OuterRef("id")).order_by("-queued_at").values(column)[:1])
