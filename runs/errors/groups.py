"""Error groups with their figures. Triggers put each failure in its group; see `runs.models.Failure`."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import F

from access.models import Environment
from db.arrays import AnyOf, text_array
from runs.errors.classes import ErrorClass, classify
from runs.errors.filters import ErrorFilter
from runs.errors.sql import sql
from runs.ledger import Ledger, ledger_of_failures, ledgers_by_group
from runs.models import Failure, Function, Measure
from runs.rollups.reading import Tally, window_for
from runs.rollups.tiers import END_OF_TIME
from ui.filters import TimeRange
from ui.paging import Page, page_of_ranked


class Cause(NamedTuple):
    """What a group is, whatever the range."""

    id: str
    function_id: int
    step: str
    error_type: str
    pattern: str
    first_seen_at: datetime
    last_seen_at: datetime

    @property
    def error_class(self) -> ErrorClass:
        return classify(self.error_type, self.pattern)


@dataclass(frozen=True)
class Group:
    cause: Cause
    function: Function
    failed: int
    retrying: int
    trend: list[int]
    ledger: Ledger
    synced_at: datetime | None  # its app's last sync before it was first seen

    @property
    def followed_closely(self) -> bool:
        """So closely that the sync may be to blame."""
        return self.synced_at is not None and self.cause.first_seen_at - self.synced_at < timedelta(minutes=30)


class Survey:
    """The groups of some functions in a range. Counts are read for them all, and the rest for those shown.

    Use it within one `snapshot`, since it takes counts of rows from the rollups' totals.
    """

    def __init__(self, environment: Environment, span: TimeRange, functions: Collection[Function]) -> None:
        self._environment = environment
        self._functions = {function.id: function for function in functions}
        self.window = window_for(environment, span)
        self._span = TimeRange(self.window.since, self.window.until)

    @cached_property
    def failed(self) -> dict[str, int]:
        return Tally(self._environment, Measure.ERRORS, self.window, self._functions).totals("name")

    @cached_property
    def retrying(self) -> dict[str, int]:
        scope = {"environment": self._environment.id, "functions": list(self._functions)}
        return dict(sql.run("count_retrying", **scope, until=self.window.until or END_OF_TIME))

    def matching(self, text: str, class_key: str) -> Collection[str]:
        ids, text = self.failed.keys() | self.retrying.keys(), text.casefold()
        if not text and not class_key:
            return ids

        def fits(cause: Cause) -> bool:
            function = self._functions[cause.function_id]
            words = f"{function.key}\n{function.name}\n{cause.step}\n{cause.error_type} {cause.pattern}"
            is_named = text in words.casefold() or text == cause.id
            return is_named and (not class_key or cause.error_class.key == class_key)

        return [cause.id for cause in describe(self._environment, ids) if fits(cause)]

    def page(self, ids: Collection[str], sort: str, cursor: str | None, size: int) -> Page:
        scores = self._scores(ids, sort)
        page = page_of_ranked(ids, lambda one: (-scores.get(one, 0), one), tuple[float, str], cursor, size)
        return Page(self.groups(describe(self._environment, page.items)), page.next)

    def groups(self, causes: list[Cause]) -> list[Group]:
        ids, coarse = [cause.id for cause in causes], self.window.for_sparkline
        trends = Tally(self._environment, Measure.ERRORS, coarse, names=ids).series("name")
        ledgers = self._ledgers(ids)
        functions = [self._functions[cause.function_id] for cause in causes]
        syncs = sql.run(
            "find_syncs", apps=[one.app_id for one in functions], moments=[cause.first_seen_at for cause in causes]
        )
        groups = []
        for cause, function, (synced_at,) in zip(causes, functions, syncs, strict=True):
            trend, retrying = trends.get(cause.id, [0] * coarse.count), self.retrying.get(cause.id, 0)
            groups.append(Group(cause, function, sum(trend), retrying, trend, ledgers[cause.id], synced_at))
        return groups

    def unrecovered_outside(self, group: Group) -> int:
        """So that a range which cuts through an incident is not taken for all of it."""
        cause, window = group.cause, self.window
        if window.since <= cause.first_seen_at and cause.last_seen_at < (window.until or END_OF_TIME):
            return 0
        ever = ledger_of_failures(Failure.objects.filter(error_group=cause.id, is_final=True))
        return ever.unrecovered - group.ledger.unrecovered

    def _ledgers(self, ids: Collection[str]) -> dict[str, Ledger]:
        failures = Failure.objects.of_runs(self._span).filter(AnyOf(F("error_group"), text_array(ids)))
        return ledgers_by_group(failures, {one: self.failed.get(one, 0) for one in ids})

    def _scores(self, ids: Collection[str], sort: str) -> dict[str, float]:
        if sort == "unrecovered":
            return {one: ledger.unrecovered for one, ledger in self._ledgers(ids).items()}
        if sort in ("first_seen", "last_seen"):
            return {cause.id: getattr(cause, f"{sort}_at").timestamp() for cause in describe(self._environment, ids)}
        if sort in ("failed", "retrying"):
            return dict(getattr(self, sort))
        return {one: self.failed.get(one, 0) + self.retrying.get(one, 0) for one in ids}


def describe(environment: Environment, ids: Collection[str]) -> list[Cause]:
    """In the order given, without those that the environment does not have."""
    return [Cause(*row) for row in sql.run("describe_groups", environment=environment.id, groups=list(ids))]


def list_groups(filters: ErrorFilter, cursor: str | None, size: int, *other_parameters: str) -> tuple[Survey, Page]:
    functions = filters.matches("cursor", *other_parameters)
    survey, chosen = Survey(filters.environment, filters.range, functions), filters.form.cleaned_data
    return survey, survey.page(survey.matching(chosen["q"], chosen["error_class"]), chosen["sort"], cursor, size)


def find_cause(environment: Environment, group_id: str) -> Cause | None:
    return next(iter(describe(environment, [group_id])), None) if group_id.isalnum() else None


def survey_one(environment: Environment, cause: Cause, span: TimeRange) -> tuple[Survey, Group]:
    survey = Survey(environment, span, Function.objects.of(environment).filter(id=cause.function_id))
    return survey, survey.groups([cause])[0]
