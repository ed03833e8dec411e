"""Finds the runs that have a certain step: by its name, how long it took, and when it started.

PostgreSQL cannot tell how many steps these conditions match together, and a wrong guess costs seconds. The rollups
can, so they choose between listing the few that match and walking the runs in order.
"""

from collections.abc import Collection
from dataclasses import dataclass

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import F, Func, IntegerField, OuterRef, Q, Subquery, TextField, Value
from django.db.models.lookups import Exact, GreaterThanOrEqual

from access.models import Environment
from db.arrays import AnyOf
from db.queries import run_sql
from runs.models import Attempt, Measure, RunQuerySet
from runs.rollups.reading import Tally, window_for
from ui.filters import TimeRange

FEW = 5_000  # steps, whose runs are simply looked up


def failed_step_filter(label: str) -> str:
    """A dash stands for no step, so a name that is all dashes takes one more."""
    return label if label.strip("-") else f"{label}-"


def failed_at(name: str) -> Q:
    """Takes what `failed_step_filter` gives."""
    if name == "-":
        return Q(failed_step=None) | Q(failed_step="")
    return _step_is("failed_step", name if name.strip("-") else name[1:])


def _step_is(field: str, name: str) -> Q:
    """By its own name, or by the label under which the charts group it."""
    return Q(**{field: name}) | (Q(Exact(_label(F(field)), name)) if "*" in name or len(name) == 200 else Q())


@dataclass(frozen=True)
class StepSearch:
    name: str
    least_ms: float | None
    span: TimeRange  # of the list
    started_in_span: bool

    def apply(self, runs: RunQuerySet, environment: Environment, functions: Collection[int]) -> RunQuerySet:
        steps = Attempt.objects.filter(_step_is("name", self.name) if self.name else Q(), latest=True)
        indexed, label = Q(function__in=functions), None
        if self.name:
            label = _label_of(self.name)
            indexed &= Q(Exact(_label(F("name")), label))
        if self.least_ms is not None:
            steps = steps.filter(duration_ms__gte=self.least_ms)
            indexed &= Q(GreaterThanOrEqual(_bin(F("duration_ms")), _bin(Value(self.least_ms))))
        if self.started_in_span:
            steps = steps.filter(started_at__isnull=False, **self.span.lookups("started_at"))

        window = window_for(environment, self.span if self.started_in_span else TimeRange(None, None))
        tally = Tally(environment, Measure.STEPS, window, functions, None if label is None else [label])
        counts = tally.series_of_at_least(self.least_ms)
        if sum(counts) <= FEW:
            return runs.filter(AnyOf(F("id"), ArraySubquery(steps.filter(indexed).values("run"))))
        if self.started_in_span and not counts[-1]:
            # A step that the code no longer has would be sought through every run since.
            last = max(period for period, count in enumerate(counts) if count)
            runs = runs.filter(queued_at__lt=window.start_of(last + 1))
        return runs.filter(Subquery(steps.filter(run=OuterRef("id")).values("latest")[:1]))


def _label(name: F) -> Func:
    return Func(name, function="step_label", output_field=TextField())


def _bin(milliseconds: F | Value) -> Func:
    return Func(milliseconds, function="duration_bin", output_field=IntegerField())


def _label_of(name: str) -> str:
    return str(run_sql("SELECT step_label(%s)", [name])[0][0])
