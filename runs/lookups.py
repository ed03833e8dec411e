"""Finding one thing by its id in an environment, with a message that names it when it is not there."""

from django.http import Http404

from access.models import Environment
from events.models import Event
from runs.models import Run, RunQuerySet


def one_run(environment: Environment, run_id: str) -> RunQuerySet:
    """As a queryset of one, which is what actions take."""
    runs = Run.objects.filter(environment=environment, id=run_id)
    if not runs.exists():
        raise Http404(f"There is no run with the id {run_id} in {environment.name}.")
    return runs


def get_event(environment: Environment, event_id: str) -> Event:
    event = Event.objects.filter(environment=environment, id=event_id).defer("data").first()
    if event is None:
        raise Http404(f"There is no event with the id {event_id} in {environment.name}.")
    return event
