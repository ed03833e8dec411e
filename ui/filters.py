"""The base of every list's filters: a time range, and a refusal of whatever cannot be applied."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils import timezone
from django_filters import CharFilter, DateTimeFilter, FilterSet

PRESETS = ("1h", "24h", "7d", "30d", "all")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_RANGE_FIELDS = ("last", "since", "until")
_TIME_HELP = {"invalid": "Write a time such as 2026-03-12T14:05:00Z."}


class InvalidFilter(Exception):
    def __init__(self, problems: list[str]) -> None:
        super().__init__(" ".join(problems))
        self.problems = problems


@dataclass(frozen=True)
class TimeRange:
    since: datetime | None
    until: datetime | None

    def lookups(self, field: str) -> dict[str, datetime]:
        bounds = {f"{field}__gte": self.since, f"{field}__lt": self.until}
        return {lookup: bound for lookup, bound in bounds.items() if bound}


class _RangeForm(forms.Form):
    range = TimeRange(None, None)

    def clean(self) -> None:
        last, since, until = (self.cleaned_data.get(name) for name in _RANGE_FIELDS)
        for name, moment in (("since", since), ("until", until)):
            if moment and not 1900 <= moment.year <= 9000:  # so that it exists in every time zone
                raise forms.ValidationError({name: "Give a time between the years 1900 and 9000."})
        since, until = (moment and moment.astimezone(UTC) for moment in (since, until))
        if last and (since or until):
            self.add_error("last", "Give either this or since and until, not both.")
        elif last and last != "all":
            if span := re.fullmatch(r"([0-9]{1,5})([mhd])", last):
                since = timezone.now() - timedelta(**{_UNITS[span[2]]: int(span[1])})
            else:
                self.add_error("last", f'"{last}" is not a span. Write one such as 30m, 24h or 7d, or all.')
        elif since and until and since >= until:
            self.add_error("until", "The range ends before it begins.")
        self.range = TimeRange(since, until)


def unchanged(queryset: QuerySet[Any], *_: object) -> QuerySet[Any]:
    """For a filter that is applied together with others, in `filter_queryset`."""
    return queryset


class RangeFilterSet(FilterSet):
    last = CharFilter(method=unchanged, help_text="A span that ends now: 30m, 24h, 7d, or all.")
    since = DateTimeFilter(method=unchanged, error_messages=_TIME_HELP, help_text="ISO 8601, inclusive.")
    until = DateTimeFilter(method=unchanged, error_messages=_TIME_HELP, help_text="ISO 8601, exclusive.")

    class Meta:
        form = _RangeForm

    def __init__(self, data: QueryDict, queryset: QuerySet[Any], default_last: str = "") -> None:
        data = data.copy()
        if default_last and not any(data.get(name) for name in _RANGE_FIELDS):
            data["last"] = default_last
        super().__init__(data, queryset)

    def matches(self, *other_parameters: str) -> Any:
        """The filtered queryset. django-filter alone would skip a bad filter, and so widen the match."""
        problems = [f"{name}: {error}" for name, errors in self.errors.items() for error in errors]
        for name, values in self.data.lists():
            if name not in self.filters and name not in other_parameters:
                problems.append(f'Unknown filter "{name}". Choose from {", ".join(self.filters)}.')
            elif name in self.filters and len(values) > 1 and not hasattr(self.filters[name], "conjoined"):
                problems.append(f"{name}: Give this only once.")
        if problems:
            raise InvalidFilter(problems)
        return self.qs

    @property
    def range(self) -> TimeRange:
        time_range: TimeRange = self.form.range
        return time_range

    def range_query(self) -> dict[str, str]:
        """For links that keep the range."""
        return {name: self.data[name] for name in _RANGE_FIELDS if self.data.get(name)}

    def chips(self) -> list[tuple[str, str, str]]:
        """Each active filter but the range: its name, its value, and the query without it."""
        chips = []
        for name in self.filters.keys() - _RANGE_FIELDS:
            for value in filter(None, self.data.getlist(name)):
                rest = self.data.copy()
                rest.pop("cursor", None)
                rest.setlist(name, [other for other in rest.getlist(name) if other != value])
                chips.append((name, value, rest.urlencode()))
        return sorted(chips)
