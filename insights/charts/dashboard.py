"""The figures and the seven charts, for all functions, some of them, or one function's own page."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from django.urls import reverse
from django.utils.http import urlencode

from insights.charts.shapes import Chart, Figure, Rank, Series, Unit
from insights.charts.time_axis import TimeAxis
from runs.control import backlog_of
from runs.figures import change_in, failure_rate, retrying_now
from runs.filters import FunctionScope
from runs.links import RunLinks, at_least
from runs.models import OPEN_STATUSES, Function, Measure, Status
from runs.rollups.backlog import backlog_peaks
from runs.rollups.histograms import Percentiles, percentiles
from runs.rollups.reading import Tally, window_for
from runs.search.steps import failed_step_filter
from ui.formats import format_duration
from ui.periods import MINUTE, Window

_MOST_FAILING, _STEPS_DRAWN, _STEPS_LISTED, _MOST_SYNCS = 6, 10, 200, 500
_SERIES_COLOURS = [f"series-{number}" for number in range(1, 7)]
# Failed lies on the baseline, where it is easiest to compare.
_OUTCOMES = {"failed": "failed", "cancelled": "cancelled", "completed": "completed", "open": "running"}


@dataclass(frozen=True)
class Headline:
    volume: int
    change: float | None
    failed: int
    failure_rate: float | None
    retrying: int
    backlog: int
    p90_ms: float | None
    links: dict[str, str]


class Dashboard:
    """Each chart is a method, so that a table view computes only its own."""

    CHARTS = ("status", "failing", "started", "steps", "backlog", "durations", "step_durations")

    def __init__(self, filters: FunctionScope, functions: Collection[Function], only: Function | None) -> None:
        self._environment, self._only, self._filters = filters.environment, only, filters
        self._functions = {function.id: function for function in functions}
        self._scope = {name: filters.form.cleaned_data[name] for name in ("app", "function", "source")}
        self.window = window_for(self._environment, filters.range)
        self._links = RunLinks.of(self._environment, self.window, **self._scope)

    @cached_property
    def axis(self) -> TimeAxis:
        syncs = self._environment.syncs.filter(
            app__in={function.app_id for function in self._functions.values()},
            error="",
            is_removal=False,
            created_at__gte=self.window.since,
            created_at__lt=self.window.start_of(self.window.count),
        )
        latest = syncs.select_related("app").order_by("-created_at")[:_MOST_SYNCS]
        return TimeAxis(self.window, latest, reverse("apps", args=[self._environment.name], fragment="syncs"))

    def headline(self) -> Headline:
        volume = sum(self._started.values())
        before = sum(self._tally(Measure.STARTED, self.window.before).totals("nothing").values())
        failed, completed = (self._ended.get(status, 0) for status in (Status.FAILED, Status.COMPLETED))
        durations = percentiles(b"".join(histogram for _, histogram in self._ended_with_durations.values()))
        p90_ms = durations.p90 if durations else None
        backlog = sum(size for owner, size in backlog_of(self._environment).items() if owner in self._functions)
        return Headline(
            volume,
            change_in(volume, before),
            failed,
            failure_rate(failed, completed),
            sum(self._retrying.values()),
            backlog,
            p90_ms,
            self._links.for_figures(p90_ms),
        )

    def status(self) -> Chart:
        counts = self._ended | self._tally(Measure.OPEN).totals("name")
        slices = [
            Figure(status.label, status, counts[status], "runs", self._links.in_window(status=status))
            for status in (Status.COMPLETED, Status.FAILED, Status.CANCELLED, *OPEN_STATUSES)
            if status in counts
        ]
        return Chart("Run status", "donut", "No runs in this range", "Ended in the range, or open", slices=slices)

    def failing(self) -> Chart:
        return self._failing_steps() if self._only else self._failing_functions()

    def started(self) -> Chart:
        if self._only:
            by_outcome = self._tally(Measure.STARTED).series("name")
            series = [
                self._counts(
                    name.capitalize(), colour, by_outcome[name], "runs", time="started", status=_statuses(name)
                )
                for name, colour in _OUTCOMES.items()
                if name in by_outcome
            ]
        else:
            series = self._per_app(Measure.STARTED, "runs", time="started")
        title = "Runs started" if self._only else "Runs started per app"
        return Chart(title, "bars", "No runs started in this range", self._each("Runs"), series=series)

    def steps(self) -> Chart:
        series = self._per_app(Measure.STEPS, "steps", time="step")
        title = "Steps" if self._only else "Steps per app"
        return Chart(title, "bars", "No steps started in this range", self._each("Steps started"), series=series)

    def backlog(self) -> Chart:
        is_some_apps = self._scope["app"] or self._scope["source"]
        apps = {function.app_id for function in self._functions.values()} if is_some_apps else None
        functions = self._functions if self._scope["function"] else None
        peaks = backlog_peaks(self._environment, self.window, apps, functions)
        series = []
        if highest := max(filter(None, peaks), default=0):
            whole = Figure("Peak", "queued", highest, "jobs", self._links.in_window(time="queued"))
            series = [Series(whole, peaks, self._links.in_periods(time="queued"))]
        nothing = "No backlog in this range" if 0 in peaks else "The backlog was not sampled in this range"
        return Chart("Backlog", "bars", nothing, self._each("Peak of due work without a slot,"), series=series)

    def durations(self) -> Chart:
        owners = self._functions if any(self._scope.values()) else None  # the environment has histograms of its own
        whole, by_period = Tally(self._environment, Measure.STEPS, self.window, owners).duration_series()
        starts, series = self._links.in_periods(time="step"), []
        for place, figure in enumerate(_percentiles(whole, self._links) if whole else ()):
            values = [found[place] if found else None for found in by_period]
            hrefs = [
                f"{start}&min_step_duration={at_least(one or 0)}" for start, one in zip(starts, values, strict=True)
            ]
            series.append(Series(figure, values, hrefs))
        return Chart("Step duration", "curves", "No steps executed in this range", "Execution time", series=series)

    def step_durations(self) -> Chart:
        # Counts are cheap and histograms are not, so only the most frequent names are measured.
        totals = self._tally(Measure.STEPS).totals("both")
        frequent = set(sorted(totals, key=lambda key: (-totals[key], key))[:_STEPS_LISTED])
        narrowed = Tally(self._environment, Measure.STEPS, self.window, *map(set, zip(*frequent, strict=True)))
        measured = narrowed.durations("both") if frequent else {}
        ranks = []
        for owner, name in sorted(frequent & measured.keys(), key=lambda key: (-measured[key][1].p90, key)):
            count, found = measured[owner, name]
            function = self._functions[owner]
            links = self._links.for_function(function, step=name)
            ran = Figure("Steps", "", count, "steps", links.in_window(time="step"))
            ranks.append(Rank(name, "" if self._only else function.name, ran.href, _percentiles(found, links), ran))
        caption = "Slowest first, by p90"
        if len(totals) > _STEPS_LISTED:
            caption += f", among the {_STEPS_LISTED} most frequent of {len(totals):,}"
        return Chart(
            "Duration per step",
            "spread",
            "No steps executed in this range",
            caption,
            ranks=ranks[:_STEPS_DRAWN],
            more_ranks=ranks[_STEPS_DRAWN:],
            columns=("Steps", *Percentiles._fields),
        )

    def _failing_functions(self) -> Chart:
        ended, ranks = self._ended_by_function, []
        failed = {owner: count for (owner, status), count in ended.items() if status == Status.FAILED}
        troubled = {owner: failed.get(owner, 0) + self._retrying.get(owner, 0) for owner in {*failed, *self._retrying}}
        range_query = self._filters.range_query()
        for owner in sorted(troubled, key=lambda owner: (-troubled[owner], owner))[:_MOST_FAILING]:
            function, failures = self._functions[owner], failed.get(owner, 0)
            links = self._links.for_function(function).for_figures(None)
            bars = [
                Figure("Failed", "failed", failures, "runs", links["failed"]),
                Figure("Retrying now", "retrying", self._retrying.get(owner, 0), "runs", links["retrying"]),
            ]
            rate = failure_rate(failures, ended.get((owner, Status.COMPLETED), 0))
            page = reverse("function", args=[self._environment.name, owner], query=range_query)
            ranks.append(Rank(function.name, "", page, bars, Figure("Rate", "", rate, "share", links["failed"])))
        query = urlencode({"state": "failing", "sort": "failed", **self._links.scope, **range_query})
        return Chart(
            "Most failing functions",
            "ranked",
            "No function failed in this range",
            ranks=ranks,
            columns=("Rate", "Failed", "Retrying"),
            view_all=f"{reverse('functions', args=[self._environment.name])}?{query}",
        )

    def _failing_steps(self) -> Chart:
        failed, ranks = self._tally(Measure.FAILED).totals("name"), []
        for name in sorted(failed, key=lambda name: (-failed[name], name))[:_MOST_FAILING]:
            href = self._links.in_window(failed_step=failed_step_filter(name))
            share = Figure("Share", "", failed[name] / sum(failed.values()), "share", href)
            ranks.append(
                Rank(name or "Function code", "", href, [Figure("Failed", "failed", failed[name], "runs", href)], share)
            )
        view_all = self._links.in_window(status=Status.FAILED)
        nothing = "No run failed in this range"
        return Chart(
            "Most failing steps", "ranked", nothing, ranks=ranks, columns=("Share", "Failed"), view_all=view_all
        )

    @cached_property
    def _ended_by_function(self) -> dict[tuple[int, str], int]:
        return {key: total for key, (total, _) in self._ended_with_durations.items()}

    @cached_property
    def _ended_with_durations(self) -> dict[tuple[int, str], tuple[int, bytes]]:
        return self._tally(Measure.ENDED).histograms("both")

    @cached_property
    def _ended(self) -> dict[str, int]:
        by_status: Counter[str] = Counter()
        for (_, status), count in self._ended_by_function.items():
            by_status[status] += count
        return dict(by_status)

    @cached_property
    def _started(self) -> dict[int, int]:
        return self._tally(Measure.STARTED).totals("owner")

    @cached_property
    def _named_apps(self) -> list[str]:
        """The busiest, if there are more apps than colours. Oldest first, so that colours do not swap with volumes."""
        volumes: Counter[str] = Counter()
        for function in sorted(self._functions.values(), key=lambda one: one.app_id):
            volumes[function.app.name] += self._started.get(function.id, 0)
        if len(volumes) <= len(_SERIES_COLOURS):
            return list(volumes)
        busiest = dict(volumes.most_common(len(_SERIES_COLOURS) - 1))
        return [app for app in volumes if app in busiest]

    @cached_property
    def _retrying(self) -> dict[int, int]:
        return retrying_now(self._environment, self._functions)

    def _tally(self, measure: Measure, window: Window | None = None) -> Tally:
        return Tally(self._environment, measure, window or self.window, self._functions)

    def _per_app(self, measure: Measure, unit: Unit, **filters: object) -> list[Series]:
        apps = self._named_apps
        places = {app: place for place, app in enumerate(apps)}
        place_of = {owner: places.get(one.app.name, len(apps)) for owner, one in self._functions.items()}
        counts = self._tally(measure).series_in_parts(place_of)
        series = [
            self._counts(app, _SERIES_COLOURS[place], counts[place], unit, **filters, app=app)
            for app, place in places.items()
            if place in counts
        ]
        if rest := counts.get(len(apps)):
            series.append(self._counts("Other apps", "series-rest", rest, unit, **filters, except_app=apps))
        return series

    def _counts(self, name: str, colour: str, counts: list[int], unit: Unit, **filters: object) -> Series:
        whole = Figure(name, colour, sum(counts), unit, self._links.in_window(**filters))
        return Series(whole, counts, self._links.in_periods(**filters))

    def _each(self, what: str) -> str:
        return f"{what} per {format_duration(self.window.width / MINUTE * 60_000)}"


def _statuses(outcome: str) -> Collection[str]:
    return OPEN_STATUSES if outcome == "open" else [outcome]


def _percentiles(found: Percentiles, links: RunLinks) -> list[Figure]:
    return [
        Figure(name, "accent", value, "ms", links.in_window(time="step", min_step_duration=at_least(value)))
        for name, value in found._asdict().items()
    ]
