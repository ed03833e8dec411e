"""What a rule and a mute must be, whether they come from a page or the JSON API."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from access.audit import LONGEST_REASON
from access.models import Environment
from events import payloads
from insights.alerts.models import Rule
from insights.alerts.rules.kinds import KINDS, format_window
from runs.models import Function
from runs.rollups.tiers import END_OF_TIME
from ui.filters import DurationFilter, InvalidFilter, problems_in
from ui.periods import DAY, MINUTE

_LONGEST_NAME = 1_000
# For each threshold: its label on a page, and how many of that unit make one of the stored unit.
_THRESHOLDS = {
    "failure_rate": ("Over, in percent", 100),
    "backlog": ("Over", 1),
    "p99": ("Over, in seconds", 0.001),
}


class TextField(forms.CharField):
    def to_python(self, value: Any) -> str:
        return payloads.storable(super().to_python(value) or "")


class _Span(forms.Field):
    def __init__(self, longest: timedelta, **options: Any) -> None:
        super().__init__(**options)
        self._longest = longest

    def to_python(self, text: str | None) -> timedelta | None:
        milliseconds = DurationFilter.field_class().to_python(text)
        if milliseconds is None:
            return None
        if not 0 < milliseconds / 1000 <= self._longest.total_seconds() or milliseconds % 60_000:
            raise forms.ValidationError(f"Give whole minutes, from 1m to {format_window(self._longest)}.")
        return milliseconds // 60_000 * MINUTE


def _name(label: str, help_text: str, options: str | bool = False) -> TextField:
    widget = forms.TextInput({"list": options, "autocomplete": "off", "spellcheck": "false"})
    return TextField(
        label=label, help_text=help_text, required=False, strip=False, max_length=_LONGEST_NAME, widget=widget
    )


class RuleForm(forms.Form):
    """It has only the fields that the rule's kind takes. A page shows percent and seconds; the API does not."""

    app = _name("App", "Optional. Without one, every app.", "app-names")
    function = _name("Function", "Optional. Without one, each function is judged, and all together.", "function-keys")

    def __init__(self, rule: Rule, data: Mapping[str, Any] | None = None, is_page: bool = False) -> None:
        super().__init__(data)
        self.rule, kind, fields = rule, KINDS[rule.kind], self.fields
        self._channels = {channel.name: channel.id for channel in rule.environment.channels.all()}
        self._scale = _THRESHOLDS[rule.kind][1] if is_page and rule.kind in _THRESHOLDS else 1
        if rule.kind == "quiet_event":
            hint = "Optional. Without one, each event that triggers the app or function above."
            fields["event"] = _name("Event", hint)
        if kind.threshold is not None:
            most = (1 if rule.kind == "failure_rate" else 10**10) * self._scale
            fields["threshold"] = forms.FloatField(label=_THRESHOLDS[rule.kind][0], min_value=0, max_value=most)
        if kind.window:
            label = "Quiet for" if rule.kind == "quiet_event" else "In the last"
            fields["window"] = _Span(kind.longest_window, label=label, help_text="Such as 15m, 2h or 1d.")
        if kind.min_runs:
            hint = "With fewer in that time, it fires only if this many in a row were bad."
            fields["min_runs"] = forms.IntegerField(label="Minimum runs", help_text=hint, min_value=1, max_value=10**9)
        fields["channels"] = forms.MultipleChoiceField(
            choices=[(name, name) for name in self._channels],
            required=False,
            help_text="With none ticked, every channel, including those added later.",
            widget=forms.CheckboxSelectMultiple,
            error_messages={"invalid_choice": 'There is no channel named "%(value)s".'},
        )
        self.initial = {name: getattr(rule, name, None) for name in fields} | {
            "threshold": None if rule.threshold is None else f"{rule.threshold * self._scale:.12g}",
            "window": rule.window and format_window(rule.window),
            "channels": [name for name, key in self._channels.items() if key in rule.channel_ids],
        }

    def clean(self) -> None:
        app, key = self.cleaned_data.get("app"), self.cleaned_data.get("function")
        functions = Function.objects.of(self.rule.environment)
        if app and not (functions := functions.filter(app__name=app)).exists():
            self.add_error("app", f'There is no app named "{app}".')
        elif key and not functions.filter(key=key).exists():
            self.add_error("function", f'There is no function with the id "{key}"{f" in {app}" if app else ""}.')
        elif self.cleaned_data.get("event") and (app or key):
            self.add_error("event", "An event belongs to no app. Give either this, or an app or function.")
        elif self.cleaned_data.get("event", "").endswith("*"):
            self.add_error("event", "Give the whole name of one event.")

    def settings(self) -> dict[str, Any]:
        """As the rule stores them."""
        chosen = dict(self.cleaned_data)
        chosen["channel_ids"] = sorted({self._channels[name] for name in chosen.pop("channels")})
        if "threshold" in chosen:
            chosen["threshold"] = float(f"{chosen['threshold'] / self._scale:.12g}")
        return chosen


def new_rule(environment: Environment, kind: str, **settings: Any) -> Rule:
    """With its kind's defaults, and not yet saved."""
    if kind not in KINDS:
        raise InvalidFilter([("kind", f"Choose from {', '.join(KINDS)}.")])
    defaults = {name: getattr(KINDS[kind], name) for name in ("threshold", "window", "min_runs")}
    return Rule(environment=environment, kind=kind, **defaults | settings)


class MuteForm(forms.Form):
    duration = _Span(365 * DAY, required=False)
    reason = TextField(required=False, max_length=LONGEST_REASON)

    def until(self) -> datetime:
        if not self.is_valid():
            raise InvalidFilter(problems_in(self))
        duration: timedelta | None = self.cleaned_data["duration"]
        return timezone.now() + duration if duration else END_OF_TIME
