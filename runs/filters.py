"""One set of filters for the page, the JSON API and the command line, so that they cannot disagree."""

from functools import cached_property

from django.core.validators import EMPTY_VALUES, RegexValidator
from django.db.models import Q, QuerySet
from django.http import QueryDict
from django_filters import CharFilter, MultipleChoiceFilter

from access.models import Environment
from db.fields import ID_PATTERN
from events.search import read_search
from runs.control import controls
from runs.errors.membership import Candidates, in_group, mentioning
from runs.ledger import Ledger, Recovery, in_recovery, ledger_of, ledger_of_failures, with_recovery
from runs.models import Failure, Function, ImportedRun, Run, RunQuerySet, Source, Status
from runs.search.payloads import runs_matching
from runs.search.steps import StepSearch, failed_at
from ui.filters import (
    DurationFilter,
    NameFilter,
    NamesFilter,
    OneOf,
    RangeFilterSet,
    TimeRange,
    unchanged,
    unknown_choice,
)
from ui.paging import PAGE_SIZE, Page, Part, page_through

_OF_A_FUNCTION = {"function": "key", "app": "app__name", "source": "app__source"}
# With no filters but these, a ledger need not read the runs.
_KNOWN_TO_FAILURES = {*_OF_A_FUNCTION, "except_app", "last", "since", "until", "status", "error_group", "sort"}
_GROUP_ID = RegexValidator(r"\A[0-9a-f]{12}\Z", "An error group's id is 12 hexadecimal digits, as on the Errors page.")
_IMPORT_ID = RegexValidator(rf"\A{ID_PATTERN}\Z", "This is not the id of an import. Use the link that the import gave.")


class FunctionScope(RangeFilterSet):
    """A range, and the functions to look at."""

    function = NameFilter(method=unchanged, help_text="The id that you wrote, without the app's prefix.")
    app = NameFilter(method=unchanged, help_text="The app's id.")
    source = OneOf("Source", {"": "Any", **dict(Source.choices)}, help_text="Where the runs execute.")

    def __init__(self, data: QueryDict, environment: Environment, default_last: str = "") -> None:
        super().__init__(data, self.everything_in(environment), default_last)
        self.environment = environment

    def everything_in(self, environment: Environment) -> QuerySet[Function] | RunQuerySet:
        return Function.objects.of(environment)

    def fix_function(self, function: Function) -> None:
        self.fix(**function.scope)

    def function_lookups(self) -> dict[str, str]:
        chosen = self.form.cleaned_data
        return {lookup: chosen[name] for name, lookup in _OF_A_FUNCTION.items() if chosen.get(name)}

    def filter_queryset(self, queryset: QuerySet[Function]) -> QuerySet[Function]:
        functions: QuerySet[Function] = super().filter_queryset(queryset)
        return functions.filter(**self.function_lookups())


class FunctionFilter(FunctionScope):
    q = CharFilter(method="filter_text", help_text="Part of the function's name or id, or of a trigger's event.")
    state = OneOf(
        "State",
        {"": "Any state", "failing": "Failing", "active": "Active", "paused": "Paused", "archived": "Archived"},
        help_text="Failing is with a failed run in the range, or one retrying now.",
    )
    sort = OneOf(
        "Sort",
        {
            "worst": "Worst first",
            "name": "By name",
            "app": "By app",
            "volume": "Most runs",
            "failed": "Most failures",
            "failure_rate": "Failure rate",
            "retrying": "Most retrying",
            "backlog": "Largest backlog",
            "p90": "Slowest",
            "last_run": "Latest run",
        },
        help_text="Names from A to Z, and figures from the highest. The default is worst.",
    )

    def filter_text(self, functions: QuerySet[Function], _: str, text: str) -> QuerySet[Function]:
        def mentions(function: Function) -> bool:
            words = [function.key, function.name, *(trigger.get("event", "") for trigger in function.triggers)]
            return any(text.casefold() in word.casefold() for word in words)

        return functions.filter(id__in=[function.id for function in functions if mentions(function)])


class RunFilter(FunctionScope):
    status = MultipleChoiceFilter(
        choices=Status.choices,
        method="filter_status",
        distinct=False,
        error_messages=unknown_choice("status", Status.values),
        help_text="May be repeated.",
    )
    except_app = NamesFilter(method=unchanged, help_text="An app's id, to leave out its runs. May be repeated.")
    q = CharFilter(
        method=unchanged,
        max_length=1000,
        validators=[read_search],
        help_text="A run id, an event id, a whole value in the payload, or terms such as user.id = 42.",
    )
    error = CharFilter(
        method="filter_error", max_length=1000, help_text="Part of the error of a failed or retrying run, in any case."
    )
    failed_step = NameFilter(method="filter_failed_step", help_text="The step that failed the run, or - for none.")
    error_group = CharFilter(
        method="filter_error_group",
        validators=[_GROUP_ID],
        help_text="The id of an error group: the runs that it failed, and those that are retrying after it.",
    )
    recovery = OneOf(
        "Recovery",
        {"": "Any", "all": "Each failure once", "unrecovered": "Unrecovered", **dict(Recovery.choices)},
        help_text="Failed runs by what has become of them. A run and its failed replays are listed once.",
    )
    imported = CharFilter(
        method="filter_imported", validators=[_IMPORT_ID], help_text="The id of an import: the runs in its files."
    )
    min_duration = DurationFilter("duration_ms", "gte", help_text="Of the run by the clock, such as 2.5s or 3m.")
    max_duration = DurationFilter("duration_ms", "lte", help_text="Of the run by the clock.")
    min_active = DurationFilter("active_ms", "gte", help_text="Of the time in which the run's code was executing.")
    step = NameFilter(method=unchanged, help_text="The name of a step that the run has.")
    min_step_duration = DurationFilter(method=unchanged, help_text="Of that step, or of any if none is named.")
    backlog = OneOf(
        "Backlog",
        {"": "Any", "true": "Has work in it"},
        method="filter_backlog",
        help_text="Only runs with work that is due and has no slot yet.",
    )
    time = OneOf(
        "The range applies to",
        {
            "ended": "The run's end, keeping open runs",
            "queued": "When the run was queued",
            "started": "When the run started",
            "step": "When a step started",
        },
        help_text="What the range applies to. The default, ended, also keeps every open run; step is a step's start.",
    )
    sort = OneOf(
        "Sort",
        {"newest": "Newest first", "oldest": "Oldest first", "slowest": "Slowest first"},
        help_text="The default is newest, by when the run was queued.",
    )
    _candidates = Candidates()  # as a filter on errors found them

    def everything_in(self, environment: Environment) -> RunQuerySet:
        return Run.objects.filter(environment=environment)

    def filter_status(self, runs: RunQuerySet, _: str, statuses: list[str]) -> RunQuerySet:
        return runs.filter(status__in=statuses)

    def filter_error(self, runs: RunQuerySet, _: str, text: str) -> RunQuerySet:
        # Picked by any other time, a run may have failed after the range.
        span = TimeRange(self.range.since, None) if self.form.cleaned_data["time"] else self.range
        runs, self._candidates = mentioning(runs, text, self._failures(span))
        return runs

    def filter_failed_step(self, runs: RunQuerySet, _: str, name: str) -> RunQuerySet:
        return runs.filter(failed_at(name), status=Status.FAILED)

    def filter_error_group(self, runs: RunQuerySet, _: str, group: str) -> RunQuerySet:
        runs, self._candidates = in_group(runs, group)
        return runs

    def filter_imported(self, runs: RunQuerySet, _: str, import_id: str) -> RunQuerySet:
        return runs.filter(id__in=ImportedRun.objects.filter(import_id=import_id).values("run"))

    def filter_backlog(self, runs: RunQuerySet, *_: str) -> RunQuerySet:
        # A union, since with OR every run in the range would be read and tested.
        first, *rest = (control.in_backlog(self.environment) for control in controls())
        return runs.filter(id__in=first.union(*rest, all=True))

    def filter_queryset(self, queryset: RunQuerySet) -> RunQuerySet:  # type: ignore[override]
        runs: RunQuerySet = RangeFilterSet.filter_queryset(self, queryset)
        runs, chosen = self._in_range(runs.filter(self._of_functions())), self.form.cleaned_data
        steps = StepSearch(chosen["step"], chosen["min_step_duration"], self.range, chosen["time"] == "step")
        if steps.name or steps.least_ms is not None or steps.started_in_span:
            runs = steps.apply(runs, self.environment, self._function_ids)
        if chosen["recovery"]:
            runs = runs.filter(status=Status.FAILED)
        if chosen["q"]:
            runs = runs_matching(runs, self.environment, chosen["q"])
        # Last, since which run stands for a chain depends on all the other filters.
        return in_recovery(runs, chosen["recovery"]) if chosen["recovery"] else runs

    @property
    def is_about_failures(self) -> bool:
        statuses = set(filter(None, self.data.getlist("status")))
        if statuses:
            return Status.FAILED in statuses and statuses <= {Status.FAILED, Status.RETRYING}
        return any(self.data.get(name) for name in ("error", "error_group", "failed_step", "recovery"))

    def page(self, cursor: str | None, size: int = PAGE_SIZE, *other_parameters: str) -> Page:
        runs = with_recovery(self.matches("cursor", *other_parameters).for_table())
        sort, since = self.form.cleaned_data["sort"], self.range.since
        if sort == "oldest":
            return page_through([Part(rows, "queued_at") for rows in runs.split_at(since)], cursor, size)
        parts = []
        if sort == "slowest":
            timed = runs.filter(Q(ended_at__gte=since) if since else Q(), duration_ms__isnull=False)
            parts.append(Part(timed, "-duration_ms"))
            # Then those that are open or never started. No completed run is either, and the rest have an index.
            runs = runs.filter(duration_ms=None).exclude(status=Status.COMPLETED)
        for stretch in reversed(runs.split_at(since)):
            parts += [Part(rows, "-queued_at") for rows in self._candidates.split(stretch, 2 * size)]
        return page_through(parts, cursor, size)

    def ledger(self) -> Ledger:
        runs, chosen = self.matches(), self.form.cleaned_data
        given = {name for name, value in chosen.items() if value not in EMPTY_VALUES}
        if given - _KNOWN_TO_FAILURES or Status.FAILED not in (chosen["status"] or Status.values):
            return ledger_of(runs, self.range.since)
        failures = self._failures(self.range)
        return ledger_of_failures(
            failures.filter(error_group=chosen["error_group"]) if chosen["error_group"] else failures
        )

    @cached_property
    def _function_ids(self) -> list[int]:
        functions = Function.objects.of(self.environment).filter(**self.function_lookups())
        return list(functions.exclude(app__name__in=self.form.cleaned_data["except_app"]).values_list("id", flat=True))

    def _of_functions(self) -> Q:
        """Ids and not a join, so that one function's runs come in order from its own index."""
        is_some = self.function_lookups() or self.form.cleaned_data["except_app"]
        return Q(function__in=self._function_ids) if is_some else Q()

    def _failures(self, span: TimeRange) -> QuerySet[Failure]:
        return Failure.objects.of_runs(span).filter(self._of_functions(), environment=self.environment)

    def _in_range(self, runs: RunQuerySet) -> RunQuerySet:
        time, span = self.form.cleaned_data["time"], self.range
        if time == "queued":
            return runs.filter(**span.lookups("queued_at"))
        if time not in ("started", "step"):
            return runs.within(span.since, span.until)
        # What starts in the range belongs to a run whose life overlaps it, and runs have indexes for that.
        runs = runs.within(span.since, None).filter(Q(queued_at__lt=span.until) if span.until else Q())
        return runs.filter(started_at__isnull=False, **span.lookups("started_at")) if time == "started" else runs
