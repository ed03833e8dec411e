"""What an environment's functions have been doing lately. Each part is read once, and only if it is needed."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import cached_property

from django.utils import timezone

from access.models import Environment
from runs.events.names import Listeners
from runs.figures import retrying_now
from runs.models import App, Function, Measure, Status
from runs.rollups.reading import Tally
from ui.periods import DAY, MINUTE, Window, floor_to

_LATELY = 10 * MINUTE


def window_from(since: datetime, until: datetime | None = None) -> Window:
    """One period, of whole minutes."""
    return Window(floor_to(since, MINUTE), until and floor_to(until, MINUTE), MINUTE, 1)


class Activity:
    def __init__(self, environment: Environment, apps: Collection[App]) -> None:
        self.environment, self._apps, self.now = environment, apps, timezone.now()
        self.window = window_from(self.now - _LATELY)

    def live(self, app: App) -> list[Function]:
        return [function for function in self._functions[app.id] if not function.archived_at]

    def removed(self, app: App) -> list[Function]:
        """In the last day."""
        return [one for one in self._functions[app.id] if one.archived_at and one.archived_at > self.now - DAY]

    def failing(self, app: App) -> list[Function]:
        """Those whose runs fail at least as often as they complete."""
        troubled = (function for function in self.live(app) if self.failures[function.id])
        return [function for function in troubled if self.failures[function.id] >= self._completed[function.id]]

    def failures_of(self, app: App) -> int:
        return sum(self.failures[function.id] for function in self._functions[app.id])

    def ended(self, status: str, window: Window, functions: Collection[int] | None = None) -> Counter[int]:
        return Counter(Tally(self.environment, Measure.ENDED, window, functions, [status]).totals("owner"))

    @cached_property
    def failures(self) -> Counter[int]:
        """Runs that are retrying, or have failed lately."""
        return self.ended(Status.FAILED, self.window) + self.retrying

    @cached_property
    def retrying(self) -> Counter[int]:
        return Counter(retrying_now(self.environment))

    @cached_property
    def listeners(self) -> Listeners:
        return Listeners(self.environment)

    @cached_property
    def _completed(self) -> Counter[int]:
        return self.ended(Status.COMPLETED, self.window)

    @cached_property
    def _functions(self) -> dict[int, list[Function]]:
        by_app = defaultdict(list)
        for function in Function.objects.filter(app__in=self._apps).defer("config").order_by("key"):
            by_app[function.app_id].append(function)
        return by_app
