"""Finding one thing by its id in an environment, with a message that names it when it is not there."""

from contextlib import suppress

from django.http import Http404
from django.utils import timezone
from ulid import ULID

from access.models import Environment
from events.models import Event
from runs.control import Refused, control_for
from runs.models import Function, Retention, Run, RunQuerySet
from ui.lookups import first_or_404


def one_run(environment: Environment, run_id: str) -> RunQuerySet:
    """As a queryset of one, which is what actions take."""
    runs = Run.objects.filter(environment=environment, id=run_id)
    if not runs.exists():
        raise Http404(_why_missing(environment, "run", run_id))
    return runs


def get_event(environment: Environment, event_id: str) -> Event:
    event = Event.objects.filter(environment=environment, id=event_id).defer("data").first()
    if event is None:
        raise Http404(_why_missing(environment, "event", event_id))
    return event


def get_function(environment: Environment, function_id: int) -> Function:
    return first_or_404(Function.objects.of(environment).filter(id=function_id), "There is no such function.")


def named_function(environment: Environment, key: str, app: str) -> Function:
    """By the id that the user wrote. `app` may be empty if only one app has it."""
    functions = [one for one in Function.objects.of(environment).filter(key=key) if app in ("", one.app.name)]
    if not functions:
        raise Http404(f"There is no function with the id {key}.")
    # A function that only reports its runs gives way to one that can act.
    functions = [one for one in functions if not control_for(one.app.source).why_not("invoke", one)] or functions
    if len(functions) > 1:
        apps = ", ".join(sorted(function.app.name for function in functions))
        raise Refused(f"Several apps have a function with this id. Name one with ?app=: {apps}.")
    return functions[0]


def _why_missing(environment: Environment, kind: str, missing_id: str) -> str:
    message = f"There is no {kind} with the id {missing_id} in {environment.name}."
    retention = Retention.of(environment.id)
    if retention.horizon is None:
        return message
    # The engine's ids begin with the time at which they were made. Those of other sources read as the far future.
    with suppress(ValueError, OverflowError):
        if (made_at := ULID.from_str(missing_id).datetime) <= timezone.now():
            return f"This {kind} is past {retention.words}." if retention.has_passed(made_at) else message
    return f"{message} It may be past {retention.words}."
