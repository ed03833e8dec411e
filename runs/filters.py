"""One set of filters for the page, the JSON API and the command line, so that they cannot disagree."""

from django.db.models import Q, QuerySet
from django.http import QueryDict
from django_filters import CharFilter, ChoiceFilter, MultipleChoiceFilter

from access.models import Environment
from events.search import validate_search
from runs.models import Function, Run, RunQuerySet, Status
from runs.search import runs_matching
from ui.filters import RangeFilterSet, unchanged

_TIMES = ("ended", "queued", "started")


class RunFilter(RangeFilterSet):
    status = MultipleChoiceFilter(
        choices=Status.choices,
        method="filter_status",
        distinct=False,
        error_messages={"invalid_choice": f'Unknown status "%(value)s". Choose from {", ".join(Status.values)}.'},
        help_text="May be repeated.",
    )
    function = CharFilter(method=unchanged, help_text="The id that you wrote, without the app's prefix.")
    app = CharFilter(method=unchanged, help_text="The app's id.")
    q = CharFilter(
        method="filter_text",
        max_length=1000,
        validators=[validate_search],
        help_text="A run id, an event id, or a whole value in the payload.",
    )
    time = ChoiceFilter(
        choices=[(name, name) for name in _TIMES],
        method=unchanged,
        error_messages={"invalid_choice": f'Unknown time "%(value)s". Choose from {", ".join(_TIMES)}.'},
        help_text="What the range applies to. The default, ended, also keeps every open run.",
    )

    def __init__(self, data: QueryDict, environment: Environment, default_last: str = "") -> None:
        super().__init__(data, Run.objects.filter(environment=environment), default_last)
        self.environment = environment

    def filter_status(self, runs: RunQuerySet, _: str, statuses: list[str]) -> RunQuerySet:
        return runs.filter(status__in=statuses)

    def filter_text(self, runs: RunQuerySet, _: str, text: str) -> RunQuerySet:
        return runs_matching(runs, self.environment, text)

    def filter_queryset(self, queryset: RunQuerySet) -> RunQuerySet:
        runs: RunQuerySet = super().filter_queryset(queryset)
        chosen, span = self.form.cleaned_data, self.range
        if chosen["function"] or chosen["app"]:
            named = {"key": chosen["function"], "app__name": chosen["app"]}
            functions = Function.objects.of(self.environment).filter(**{k: v for k, v in named.items() if v})
            # Ids and not a join, so that one function's runs come in order from its own index.
            runs = runs.filter(function__in=list(functions.values_list("id", flat=True)))
        if chosen["time"] == "queued":
            return runs.filter(**span.lookups("queued_at"))
        if chosen["time"] == "started":
            return runs.within(span.since, None).filter(started_at__isnull=False, **span.lookups("started_at"))
        return runs.within(span.since, span.until)


class FunctionFilter(RangeFilterSet):
    app = CharFilter(field_name="app__name", help_text="The app's id.")
    function = CharFilter(field_name="key", help_text="The id that you wrote, without the app's prefix.")
    q = CharFilter(method="filter_text", help_text="Part of the function's name or id.")

    def __init__(self, data: QueryDict, environment: Environment, default_last: str = "") -> None:
        super().__init__(data, Function.objects.of(environment), default_last)

    def filter_text(self, functions: QuerySet[Function], _: str, text: str) -> QuerySet[Function]:
        return functions.filter(Q(key__icontains=text) | Q(name__icontains=text))
