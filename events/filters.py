from django.http import QueryDict
from django_filters import CharFilter

from access.models import Environment
from events.models import Event, EventQuerySet
from events.search import events_matching, read_search
from ui.filters import NameFilter, RangeFilterSet, unchanged


class EventSearchFilter(RangeFilterSet):
    q = CharFilter(
        method=unchanged,
        max_length=1000,
        validators=[read_search],
        help_text="An event id, a whole value in the payload, or terms such as user.id = 42.",
    )

    def __init__(self, data: QueryDict, environment: Environment, default_last: str = "") -> None:
        super().__init__(data, Event.objects.filter(environment=environment), default_last)

    def filter_queryset(self, events: EventQuerySet) -> EventQuerySet:
        filtered: EventQuerySet = super().filter_queryset(events)
        filtered = filtered.filter(**self.range.lookups("received_at"))
        text = self.form.cleaned_data["q"]
        return events_matching(filtered, text) if text else filtered


class EventFilter(EventSearchFilter):
    name = NameFilter(help_text="The event's whole name.")
    webhook = NameFilter("webhook__label", help_text="The label of the webhook that the event came from.")
