"""What one evaluation knows. Each thing is read once, however many rules ask for it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import Count

from access.models import Environment
from events.models import InboxItem
from insights.alerts.models import Rule
from insights.alerts.rules.readings import WHOLE, CannotEvaluate, Finding, clip
from runs.links import RunLinks
from runs.models import App, Function, Measure, Run, Source, Sync
from runs.rollups.reading import Tally
from ui.periods import MINUTE, ORIGIN, Window, ceil_to, floor_to

_HOUR = 60 * MINUTE
_SAMPLE = f"{App.SAMPLE_SCHEME}:"
_Fact = TypeVar("_Fact")


@dataclass(frozen=True)
class Subject:
    """One function, or all that a rule covers."""

    key: str
    name: str
    functions: list[Function]
    filters: dict[str, Any]

    def finding(self, words: str, href: str) -> Finding:
        return Finding(f"{self.name}: {words}", href, self.filters.get("app", ""), self.filters.get("function", ""))


class Facts:
    def __init__(self, environment: Environment, now: datetime) -> None:
        self.environment, self.now = environment, now
        # What ended before this has been committed, so a link that stops here lists what was counted.
        self.until = now.replace(microsecond=0) - timedelta(seconds=1)
        self._known: dict[Hashable, Any] = {}

    def once(self, key: Hashable, read: Callable[[], _Fact]) -> _Fact:
        if key not in self._known:
            self._known[key] = read()
        known: _Fact = self._known[key]
        return known

    def functions(self, rule: Rule) -> list[Function]:
        """Without those of sample apps, which must wake nobody."""
        covered = self._by_scope.get((rule.app, rule.function), [])
        if rule.scope and not covered:
            raise CannotEvaluate(f"{clip(rule.scope)} has only sample history, or is no longer here.")
        return covered

    def subjects(self, rule: Rule) -> list[Subject]:
        """Each function, so that none hides in the average; and all together, since each may have too few runs."""
        functions = self.functions(rule)
        if rule.scope and all(function.archived_at for function in functions):
            raise CannotEvaluate(f"{clip(rule.scope)} was removed by a sync.")
        if functions and all(function.app_id in self._unsynced_apps for function in functions):
            raise CannotEvaluate(f"The sync of {clip(functions[0].app.name)} is failing, so its runs are not known.")
        subjects = [self.subject(function) for function in functions]
        if len(subjects) == 1 and not functions[0].archived_at:
            return subjects
        filters = {"app": rule.app, "function": rule.function, "except_app": self._sample_apps}
        name = clip(rule.scope or self.environment.name)
        return [*subjects, Subject(WHOLE, name, functions, {key: one for key, one in filters.items() if one})]

    def subject(self, function: Function) -> Subject:
        return self._subjects[function.id]

    def window(self, rule: Rule) -> Window:
        """It begins on a whole minute, as the rollups do."""
        assert rule.window
        since = max(floor_to(self.until - rule.window, MINUTE), self._end_of_samples)
        return Window(min(since, self.until), self.until, rule.window, 1)

    def tally(self, measure: Measure, window: Window, owners: list[int] | None = None) -> Tally:
        """With all of the current minute."""
        since = ceil_to(window.since, MINUTE)
        return Tally(self.environment, measure, Window(since, ceil_to(self.now, MINUTE), MINUTE, 1), owners)

    def ended(self, window: Window) -> Counter[tuple[int, str]]:
        """By function and status: whole minutes from the rollups, and the seconds since from the runs themselves."""

        def read() -> Counter[tuple[int, str]]:
            if window.since >= self.until:
                return Counter()
            whole = Window(window.since, floor_to(self.until, MINUTE), MINUTE, 1)
            return Counter(Tally(self.environment, Measure.ENDED, whole).totals("both")) + self._just_ended

        return self.once(("ended", window.since), read)

    def links(self, subject: Subject, window: Window | None = None) -> RunLinks:
        window = window or Window(self.now, None, MINUTE, 1)
        return RunLinks.of(self.environment, window, **subject.filters)

    @cached_property
    def failed_syncs(self) -> list[Sync]:
        """An app's is failed until it syncs, at any URL. A URL that never named an app may be a slip, so it lapses."""
        syncs = (
            self.environment.syncs.standing().exclude(url__startswith=_SAMPLE).select_related("app").newest_per_url()
        )
        latest = {sync.app_id or sync.url: sync for sync in sorted(syncs, key=lambda sync: sync.checked_at)}
        return [sync for sync in latest.values() if sync.error and (sync.app or self.now - sync.checked_at < _HOUR)]

    @cached_property
    def unrouted(self) -> tuple[int, datetime] | None:
        """How many events have yet to start their runs, and since when, if that is more than a passing moment."""
        waiting = InboxItem.objects.filter(environment=self.environment, error=None, event__isnull=False)
        since = waiting.order_by("id").values_list("received_at", flat=True).first()
        return (waiting.count(), since) if since and self.now - since > MINUTE else None

    @cached_property
    def _unsynced_apps(self) -> set[int]:
        """Those whose runs come by their sync, and so are not coming."""
        return {sync.app.id for sync in self.failed_syncs if sync.app and sync.app.source != Source.ENGINE}

    @cached_property
    def _all_functions(self) -> list[Function]:
        return list(Function.objects.of(self.environment).order_by("id"))

    @cached_property
    def _by_scope(self) -> dict[tuple[str, str], list[Function]]:
        scopes = defaultdict(list)
        for function in self._all_functions:
            if function.app.is_served:
                app, key = function.app.name, function.key
                for scope in {("", ""), (app, ""), ("", key), (app, key)}:
                    scopes[scope].append(function)
        return dict(scopes)

    @cached_property
    def _subjects(self) -> dict[int, Subject]:
        return {
            one.id: Subject(str(one.id), f"{clip(one.app.name)} / {clip(one.key)}", [one], one.scope)
            for one in self._all_functions
        }

    @cached_property
    def _sample_apps(self) -> list[str]:
        return sorted({function.app.name for function in self._all_functions if not function.app.is_served})

    @cached_property
    def _end_of_samples(self) -> datetime:
        """Where the example really runs, its sample history can be told from its own runs only by time."""
        seeded_at = self.environment.seeded_at
        if seeded_at and self.environment.syncs.filter(url__startswith=_SAMPLE).exclude(app__url__startswith=_SAMPLE):
            return ceil_to(seeded_at, MINUTE)
        return ORIGIN

    @cached_property
    def _just_ended(self) -> Counter[tuple[int, str]]:
        span = {"ended_at__gte": floor_to(self.until, MINUTE), "ended_at__lt": self.until}
        runs = Run.objects.filter(environment=self.environment, **span).values_list("function", "status")
        return Counter({(function, status): count for function, status, count in runs.annotate(count=Count("*"))})
