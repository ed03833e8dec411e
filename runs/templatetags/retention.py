from django import template

from access.models import Environment
from events.filters import EventSearchFilter
from runs.errors.filters import ErrorFilter
from runs.filters import RunFilter
from runs.models import Retention
from ui.filters import RangeFilterSet
from ui.periods import EARLIEST

register = template.Library()

_OF_ROWS = (RunFilter, EventSearchFilter, ErrorFilter)  # the other lists read the rollups, which are kept


@register.simple_tag
def retention_reached(environment: Environment, filters: RangeFilterSet) -> Retention | None:
    """The retention, if the list's range reaches back past it."""
    if not isinstance(filters, _OF_ROWS):
        return None
    retention = Retention.of(environment.id)
    return retention if retention.has_passed(filters.range.since or EARLIEST) else None
