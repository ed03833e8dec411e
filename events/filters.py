from django.http import QueryDict
from django_filters import CharFilter

from access.models import Environment
from events.models import Event, EventQuerySet
from ui.filters import RangeFilterSet


class EventFilter(RangeFilterSet):
    name = CharFilter(help_text="The event's whole name.")
    webhook = CharFilter("webhook__label", help_text="The label of the webhook that the event came from.")
    q = CharFilter(method="filter_text", max_length=1000, help_text="An event id, or a whole value in the payload.")

    def __init__(self, data: QueryDict, environment: Environment, default_last: str = "") -> None:
        super().__init__(data, Event.objects.filter(environment=environment), default_last)

    def filter_text(self, events: EventQuerySet, _: str, text: str) -> EventQuerySet:
        return events.matching(text)

    def filter_queryset(self, events: EventQuerySet) -> EventQuerySet:
        filtered: EventQuerySet = super().filter_queryset(events)
        return filtered.filter(**self.range.lookups("received_at"))
