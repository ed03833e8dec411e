"""Which runs a bulk action is for. Nothing unclear is ever read as "everything"."""

from collections.abc import Collection

from django.http import QueryDict

from access.models import Environment
from runs.filters import RunFilter
from runs.models import BulkAction, Function, Run, RunQuerySet
from ui.filters import InvalidFilter

MOST_IDS = 10_000
_CHOOSING_NOTHING = {("last", "all")}
_ONLY_ARRANGING = ("sort", "time")


def read_verb(form: QueryDict) -> str:
    verb = form.get("verb", "")
    if verb not in BulkAction.Verb.values:
        raise InvalidFilter([("verb", "Choose replay or cancel.")])
    return verb


def runs_by_filter(environment: Environment, query: QueryDict) -> RunQuerySet:
    given = [(name, value) for name, values in query.lists() for value in values or [""]]
    if empty := [name for name, value in given if not value.strip()]:
        raise InvalidFilter([(name, "This is empty. Give it a value, or leave it out.") for name in empty])
    if unknown := set(query.getlist("except_app")) - set(environment.apps.values_list("name", flat=True)):
        raise InvalidFilter([("except_app", f"There is no app with the id {min(unknown)[:100]!a} to leave out.")])
    filters = RunFilter(query, environment)
    runs: RunQuerySet = filters.matches()
    if not {(name, value.strip()) for name, value in given if name not in _ONLY_ARRANGING} - _CHOOSING_NOTHING:
        raise InvalidFilter([("filter", "Give at least one, such as a status, a function or a time range.")])
    if lookups := filters.function_lookups():
        apps = sorted({function.app.name for function in Function.objects.of(environment).filter(**lookups)})
        if "key" in lookups and len(apps) > 1:
            raise InvalidFilter([("function", f"Several apps have this id. Name one as the app: {', '.join(apps)}.")])
    return runs


def runs_by_id(environment: Environment, ids: Collection[str]) -> RunQuerySet:
    if not 0 < len(ids) <= MOST_IDS:
        raise InvalidFilter([("run_ids", f"Choose from 1 to {MOST_IDS:,} runs. For more, use a filter.")])
    runs = Run.objects.filter(environment=environment, id__in=[one for one in ids if one.isprintable()])
    if unknown := set(ids) - set(runs.values_list("id", flat=True)):
        raise InvalidFilter([("run_ids", f"There is no run with the id {min(unknown)[:100]!a} in {environment.name}.")])
    return runs
