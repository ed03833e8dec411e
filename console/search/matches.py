"""What a text names outright: one run or event by its id, and functions and event names by a part."""

from dataclasses import dataclass

from django.db.models import Q

from access.models import Environment
from events.models import Event
from runs.events.names import names_containing
from runs.models import Function, Run


@dataclass(frozen=True)
class Named:
    functions: list[Function]
    event_names: list[str]

    def __bool__(self) -> bool:
        return bool(self.functions or self.event_names)


def with_id(environment: Environment, text: str) -> Run | Event | None:
    """However it was pasted."""
    joined = "".join(text.split()).strip("\"'")
    own = Q(environment=environment, id__in=[joined, joined.upper()])
    return Run.objects.filter(own).for_table().first() or Event.objects.filter(own).for_table().first()


def named(environment: Environment, text: str, limit: int) -> Named:
    functions = Function.objects.of(environment).filter(Q(key__icontains=text) | Q(name__icontains=text))
    return Named(list(functions.order_by("-archived_at", "name")[:limit]), names_containing(environment, text, limit))
