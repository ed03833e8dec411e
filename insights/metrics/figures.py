"""What both exports say of each function, read from the rollups as the pages read them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from access.models import Environment
from runs.figures import failure_rate
from runs.models import Function, Measure, Status
from runs.rollups.histograms import Percentiles, percentiles, without_slow
from runs.rollups.reading import Tally
from ui.periods import Window

Names = tuple[str, str]  # of an app and its function


@dataclass
class Exported:
    ended: Counter[str] = field(default_factory=Counter)  # by status
    steps: int = 0
    backlog: int | None = None
    run_histogram: bytes = b""
    step_histogram: bytes = b""

    @property
    def failure_rate(self) -> float | None:
        return failure_rate(self.ended[Status.FAILED], self.ended[Status.COMPLETED])

    @property
    def run_ms(self) -> Percentiles | None:
        return percentiles(self.run_histogram)

    @property
    def step_ms(self) -> Percentiles | None:
        return percentiles(self.step_histogram)


class FigureReader:
    """Functions whose names `spell` writes alike are added up, since an export cannot tell them apart."""

    def __init__(self, environment: Environment, spell: Callable[[str], str] = str) -> None:
        self._environment = environment
        own = Function.objects.filter(app__environment=environment)
        functions = list(own.values_list("id", "app__name", "key", "archived_at"))
        self.names: dict[int, Names] = {owner: (spell(app), spell(key)) for owner, app, key, _ in functions}
        self._live = {owner for owner, _, _, archived_at in functions if archived_at is None}

    def read(self, window: Window, backlog: Mapping[int, int] | None) -> dict[Names, Exported]:
        """`backlog` is None where it is not known, which is not the same as none."""
        found: dict[Names, Exported] = defaultdict(Exported)
        for (owner, status), (total, histogram) in self._tally(Measure.ENDED, window).histograms("both").items():
            figures = found[self.names[owner]]
            figures.ended[status] += total
            figures.run_histogram += histogram
        for owner, (total, histogram) in self._tally(Measure.STEPS, window).histograms("owner").items():
            figures = found[self.names[owner]]
            figures.steps += total
            figures.step_histogram += without_slow(histogram)
        # By the time a slow step ends, nothing looks any more at the minute in which it began.
        for owner, (_, histogram) in self._tally(Measure.SLOW_STEPS, window).histograms("owner").items():
            found[self.names[owner]].step_histogram += histogram
        if backlog is not None:
            for owner in self._live | (backlog.keys() & self.names.keys()):
                figures = found[self.names[owner]]
                figures.backlog = (figures.backlog or 0) + backlog.get(owner, 0)
        return dict(found)

    def _tally(self, measure: Measure, window: Window) -> Tally:
        return Tally(self._environment, measure, window, self.names)
