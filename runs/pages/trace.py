"""The waterfall as a page shows it: the view that the address asks for, and what each pause is waiting for."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from runs.models import Run, Status
from runs.steps import load_timings
from runs.waterfall.drawing import Row, View, draw
from runs.waterfall.timings import Timing
from runs.why.holdups import Wait, load_waits

_STEPS_A_SECOND = 4_000  # a live run is redrawn less often as it grows


class ShownRow(NamedTuple):
    row: Row
    timing: Timing | None  # of its attempt, or of its step's latest
    wait: Wait | None
    wake_at: datetime | None  # the end of a sleep or a back-off that is going on


class _ViewForm(forms.Form):
    since = forms.FloatField(required=False)
    until = forms.FloatField(required=False)
    scale = forms.ChoiceField(
        required=False, choices=[("true", "true")], error_messages={"invalid_choice": 'Give "true" or leave it out.'}
    )
    find = forms.CharField(required=False)
    open = forms.CharField(required=False)
    focus = forms.CharField(required=False, strip=False)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if not self.errors and (since, until) != (None, None) and (since is None or until is None or since >= until):
            self.add_error(
                "until", "A zoom needs since and a later until, in milliseconds from when the run was queued."
            )


def trace_context(run: Run, query: QueryDict, selected: tuple[str, int], now: datetime) -> dict[str, Any]:
    view = _read_view(query, selected)
    waterfall = draw(run, load_timings(run), now, view)
    waits = load_waits(run, [row.line.step.latest.step_key for row in waterfall.rows if row.line.step])
    return {
        "view": view,
        "waterfall": waterfall,
        "rows": [_shown(row, run, waits) for row in waterfall.rows],
        "poll_seconds": 1 + waterfall.step_count // _STEPS_A_SECOND,
    }


def _read_view(query: QueryDict, selected: tuple[str, int]) -> View:
    form = _ViewForm(query)
    if not form.is_valid():
        raise ValidationError([f"{name}: {message}" for name, messages in form.errors.items() for message in messages])
    asked = form.cleaned_data
    zoom = None if asked["since"] is None else (asked["since"], asked["until"])
    return View(zoom, bool(asked["scale"]), asked["find"], set(asked["open"].split()), [selected, (asked["focus"], 0)])


def _shown(row: Row, run: Run, waits: dict[str, Wait]) -> ShownRow:
    if row.line.step is None or row.line.attempt:
        return ShownRow(row, row.line.attempt, None, None)
    latest, wake_at = row.line.step.latest, None
    if latest.wake is not None and latest.status in (Status.SLEEPING, Status.RETRYING):
        wake_at = run.queued_at + timedelta(milliseconds=latest.wake)
    return ShownRow(row, latest, None if latest.kept_from else waits.get(latest.step_key), wake_at)
