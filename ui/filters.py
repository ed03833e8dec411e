"""The base of every list's filters: a time range, and a refusal of whatever cannot be applied."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import durationpy
from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.utils import timezone
from django.utils.http import urlencode
from django_filters import CharFilter, ChoiceFilter, Filter, FilterSet, MultipleChoiceFilter

from ui.formats import format_minute
from ui.forms import MomentField

PRESETS = ("1h", "24h", "7d", "30d", "all")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
_RANGE_FIELDS = ("last", "since", "until")
_DURATION = re.compile(r"(?:\d{1,9}(?:\.\d+)?(?:ms|[smhd]))+", re.ASCII)
_TIME_HELP = {"invalid": "Write a time such as 2026-03-12T14:05:00Z."}


class InvalidFilter(Exception):
    """Each problem is a parameter's name, with what is wrong with it."""

    def __init__(self, problems: list[tuple[str, str]]) -> None:
        super().__init__(" ".join(f"{name}: {message}" for name, message in problems))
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

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.auto_id = False  # the filter bar's fields are named by their labels

    def clean(self) -> None:
        last, since, until = (self.cleaned_data.get(name) for name in _RANGE_FIELDS)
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


def problems_in(form: forms.BaseForm) -> list[tuple[str, str]]:
    """As `InvalidFilter` takes them."""
    return [(name, str(error)) for name, errors in form.errors.items() for error in errors]


def filters_in_words(query: QueryDict) -> list[tuple[str, str]]:
    """Each name and value of a valid query, for a confirmation to repeat."""

    def in_words(name: str, value: str) -> str:
        return format_minute(MomentField().clean(value)) if name in ("since", "until") else value

    given = ((name, value) for name, values in query.lists() for value in values if value.strip())
    return [(_name_in_words(name), in_words(name, value)) for name, value in given]


def _name_in_words(name: str) -> str:
    return "search" if name == "q" else name.replace("_", " ")


def unknown_choice(noun: str, choices: Sequence[str]) -> dict[str, str]:
    return {"invalid_choice": f'Unknown {noun} "%(value)s". Choose from {", ".join(choices)}.'}


class OneOf(ChoiceFilter):
    """`choices` gives each value's words. The first is what holds when none is given, which "" may stand for."""

    def __init__(self, label: str, choices: Mapping[str, str], **options: Any) -> None:
        (default, words), *others = choices.items()
        super().__init__(
            choices=[("", words), *others],
            empty_label=None,
            widget=forms.Select({"aria-label": label}),
            error_messages=unknown_choice("value", [choice for choice in choices if choice]),
            **{"method": unchanged, **options},
        )
        self.default = default


class NameFilter(CharFilter):
    """A whole name, whose spaces count: without them, a link would lead to another name, or to every name."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, strip=False, **options)


class _NamesField(forms.MultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        return True


class NamesFilter(MultipleChoiceFilter):
    """Whole names, of which several may be given."""

    field_class = _NamesField


class _DurationField(forms.Field):
    def to_python(self, text: str | None) -> float | None:
        if not (text := "".join((text or "").lower().split())):
            return None
        with suppress(durationpy.DurationError):
            if _DURATION.fullmatch(text):
                return float(durationpy.from_str(text) / timedelta(milliseconds=1))
        raise forms.ValidationError("Write a duration with its unit, such as 250ms, 2.5s, 3m, 1h or 2d.")


class DurationFilter(Filter):
    """Takes a duration as pages show one, and gives milliseconds."""

    field_class = _DurationField


class _MomentFilter(Filter):
    field_class = MomentField


class RangeFilterSet(FilterSet):
    last = CharFilter(method=unchanged, help_text="A span that ends now: 30m, 24h, 7d, or all.")
    since = _MomentFilter(method=unchanged, error_messages=_TIME_HELP, help_text="ISO 8601, inclusive.")
    until = _MomentFilter(method=unchanged, error_messages=_TIME_HELP, help_text="ISO 8601, exclusive.")

    class Meta:
        form = _RangeForm

    def __init__(self, data: QueryDict, queryset: QuerySet[Any], default_last: str = "") -> None:
        data = data.copy()
        if default_last and not any(data.get(name) for name in _RANGE_FIELDS):
            data["last"] = default_last
        for name, one in self.base_filters.items():
            if isinstance(one, OneOf) and data.getlist(name) == [one.default]:
                del data[name]
        super().__init__(data, queryset)
        self.fixed: dict[str, str] = {}

    def fix(self, **values: str) -> None:
        """Set filters that the page's own address stands for."""
        self.fixed = values
        for name, value in values.items():
            self.data.setlist(name, list(dict.fromkeys([*filter(None, self.data.getlist(name)), value])))

    def matches(self, *other_parameters: str) -> Any:
        """The filtered queryset. django-filter alone would skip a bad filter, and so widen the match."""
        problems = problems_in(self.form)
        for name, values in self.data.lists():
            if name not in self.filters and name not in other_parameters:
                problems.append((name, f'Unknown filter "{name}". Choose from {", ".join(self.filters)}.'))
            elif name in self.filters and len(values) > 1 and not isinstance(self.filters[name], MultipleChoiceFilter):
                problems.append((name, "Give this only once."))
        if problems:
            raise InvalidFilter(problems)
        return self.qs

    @property
    def range(self) -> TimeRange:
        time_range: TimeRange = self.form.range
        return time_range

    @property
    def custom_range(self) -> str:
        """In words, unless it is a span that ends now."""
        if self.data.get("last") or self.errors or self.range == TimeRange(None, None):
            return ""
        since, until = (moment and format_minute(moment) for moment in (self.range.since, self.range.until))
        return f"{since} to {until}" if since and until else f"from {since}" if since else f"until {until}"

    @property
    def scope_query(self) -> str:
        """The filters in force, the default range included, without what only arranges the list."""
        given = [(name, value) for name, values in self.data.lists() for value in values if value]
        return urlencode([(name, value) for name, value in given if name not in ("cursor", "sort")])

    def range_query(self) -> dict[str, str]:
        """For links that keep the range."""
        return {name: self.data[name] for name in _RANGE_FIELDS if self.data.get(name)}

    def chips(self) -> list[tuple[str, str, str]]:
        """Each filter given but the range, known or not: its name, its value, and the query without it."""
        chips = []
        for name in self.data.keys() - {*_RANGE_FIELDS, "cursor", "sort", *self.fixed}:
            for value in filter(None, self.data.getlist(name)):
                chips.append((_name_in_words(name), value, self.query_without(name, value)))
        return sorted(chips)

    def query_without(self, name: str, value: str | None = None) -> str:
        """The first page, without this parameter or without one of its values."""
        rest = self.data.copy()
        rest.setlist(name, [other for other in rest.getlist(name) if value not in (None, other)])
        for dropped in ("cursor", *self.fixed):
            rest.pop(dropped, None)
        return str(rest.urlencode())
