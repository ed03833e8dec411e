"""Questions to the rollups. `runs.models.Measure` says what each measure counts, and what its owners and names are."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from django.utils import timezone

from access.models import Environment
from db.statements import Row, as_json
from runs.models import Measure
from runs.rollups.histograms import Percentiles, count_from, percentiles
from runs.rollups.sql import sql
from runs.rollups.tiers import END_OF_TIME, TIERS, cover, finest_width, tiers_within
from ui.filters import TimeRange
from ui.periods import ORIGIN, Window

# What the keys of an answer are: owners, names, pairs of them, or just None.
By = Literal["owner", "name", "both", "nothing"]
_LAST_OWNER = 2**31 - 1


def window_for(environment: Environment, span: TimeRange) -> Window:
    """The range, widened to periods that the rollups can answer for. With no start, it begins with the history."""
    now = timezone.now()
    since = span.since
    if since is None:
        an_hour_back = (span.until or now) - timedelta(hours=1)
        since = min(sql.run("find_earliest", environment=environment.id)[0][0] or an_hour_back, an_hour_back)
    return Window.around(since, span.until, now, finest_width(since, now))


def totals_of_all_time(environment: Environment) -> dict[tuple[int, str], int]:
    """By function and `runs.models.Total.name`. It costs the same however long the history is."""
    return {(owner, name): total for owner, name, total in sql.run("read_totals", environment=environment.id)}


def fingerprints(environment: Environment, since: datetime, until: datetime) -> dict[datetime, int]:
    """For each recent minute, a number that changes whenever its ended runs, its steps or its backlog do."""
    return dict(sql.run("fingerprint_minutes", environment=environment.id, since=since, until=until))


@dataclass(frozen=True)
class Tally:
    """One measure in one window, for these owners and names or for all. Keys with nothing to count are left out."""

    environment: Environment
    measure: Measure
    window: Window
    owners: Collection[int] | None = None
    names: Collection[str] | None = None

    def totals(self, by: By) -> dict[Any, int]:
        return {key: total for key, _, total, _ in self._read(by, in_periods=False) if total}

    def series(self, by: By) -> dict[Any, list[int]]:
        """A count for each period."""
        return self._in_periods(self._read(by, in_periods=True))

    def series_in_parts(self, part_of: Mapping[int, int]) -> dict[int, list[int]]:
        """For these owners alone, each added to its part. Hundreds of series would take longer to fetch than to add."""
        parts = [part_of[owner] for owner in sorted(part_of)]
        return self._in_periods(replace(self, owners=part_of)._read("owner", in_periods=True, parts=parts))

    def durations(self, by: By) -> dict[Any, tuple[int, Percentiles]]:
        """Each key's total, with the percentiles of those that have a duration."""
        rows = self._read(by, in_periods=False, with_durations=True)
        return {key: (total, found) for key, _, total, histogram in rows if (found := percentiles(histogram))}

    def histograms(self, by: By) -> dict[Any, tuple[int, bytes]]:
        """Each key's total and durations, for a caller that joins several keys before it takes percentiles."""
        rows = self._read(by, in_periods=False, with_durations=True)
        return {key: (total, histogram or b"") for key, _, total, histogram in rows if total}

    def duration_series(self) -> tuple[Percentiles | None, list[Percentiles | None]]:
        """For the whole window, and for each period."""
        rows = self._read("nothing", in_periods=True, with_durations=True)
        histograms = {period: histogram for _, period, _, histogram in rows if histogram}
        by_period = [percentiles(histograms.get(period)) for period in range(self.window.count)]
        return percentiles(b"".join(histograms.values())), by_period

    def series_of_at_least(self, milliseconds: float | None) -> list[int]:
        """For each period, how many lasted this long, or how many there were. It may count some just shorter."""
        counts = [0] * self.window.count
        for _, period, total, histogram in self._read("nothing", True, with_durations=milliseconds is not None):
            counts[period] = total if milliseconds is None else count_from(histogram, milliseconds)
        return counts

    def _in_periods(self, rows: list[Row]) -> dict[Any, list[int]]:
        found: dict[Any, list[int]] = defaultdict(lambda: [0] * self.window.count)
        for key, period, total, _ in rows:
            if total:
                found[key][period] = total
        return dict(found)

    def _read(
        self, by: By, in_periods: bool, with_durations: bool = False, parts: list[int] | None = None
    ) -> list[Row]:
        window = self.window
        # An open run belongs to every range that ends after it was queued.
        since, until = ORIGIN if self.measure == Measure.OPEN else window.since, window.until or END_OF_TIME
        stretches = cover(since, until, tiers_within(since, window.width) if in_periods else TIERS)
        stored, first_owner, last_owner = self._fewest_rows(by)
        rows = sql.run(
            "read_rollups",
            environment=self.environment.id,
            measure=self.measure.value,
            stored=stored.value,
            stretches=as_json(stretch._asdict() for stretch in stretches),
            since=since,
            until=until,
            width=window.width,
            last_period=since + window.width * (window.count - 1 if in_periods else 0),
            owners=None if self.owners is None else sorted(self.owners),
            parts=parts,
            first_owner=first_owner,
            last_owner=last_owner,
            names=None if self.names is None else list(self.names),
            by_part=parts is not None,
            by_owner=by in ("owner", "both"),
            by_name=by in ("name", "both"),
            with_durations=with_durations,
        )
        return [
            ((owner, name) if by == "both" else name if by == "name" else owner, *rest) for owner, name, *rest in rows
        ]

    def _fewest_rows(self, by: By) -> tuple[Measure, int, int]:
        """The stored measure that answers soonest, with the first and last of its owners to read."""
        if self.measure != Measure.STEPS or self.names is not None or by in ("name", "both"):
            stored, any_owner = self.measure, (0, _LAST_OWNER)
        elif self.owners is None and by == "nothing":
            stored, any_owner = Measure.ALL_STEPS, (0, 0)
        else:
            stored, any_owner = Measure.ALL_STEPS, (1, _LAST_OWNER)
        return stored, min(self.owners or any_owner), max(self.owners or any_owner)
