"""The choices made on starting a bulk action, checked once for the page, the JSON API and the command line."""

from dataclasses import replace
from typing import Any

from django import forms

from access.audit import LONGEST_REASON, Actor
from events.payloads import storable
from runs.bulk.lifecycle import Pace, start
from runs.models import BulkAction
from ui.filters import InvalidFilter, problems_in

TYPED_ABOVE = 1_000  # runs, beyond which the page asks for their number to be typed


class StartForm(forms.Form):
    reason = forms.CharField(required=False, max_length=LONGEST_REASON)
    from_failed_step = forms.BooleanField(required=False)
    canary = forms.IntegerField(required=False, min_value=1, max_value=500)
    rate = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)
    brake = forms.IntegerField(required=False, min_value=1, max_value=500)

    def clean_reason(self) -> str:
        return storable(self.cleaned_data["reason"])

    def check(self) -> None:
        if self.errors:
            raise InvalidFilter(problems_in(self))

    def keep_on(self, draft: BulkAction) -> BulkAction:
        """So that the choices hold when it is started later."""
        self.check()
        vars(draft).update(self.cleaned_data)
        draft.save(update_fields=list(self.cleaned_data))
        return draft

    def start(self, actor: Actor, action: BulkAction, by_worker: bool = True) -> BulkAction:
        self.check()
        chosen = self.cleaned_data
        pace = Pace(chosen["canary"], chosen["rate"], chosen["brake"])
        return start(replace(actor, reason=chosen["reason"]), action.id, pace, chosen["from_failed_step"], by_worker)


def choices_of(action: BulkAction) -> dict[str, Any]:
    return {name: getattr(action, name) for name in StartForm.base_fields}


class ConfirmationForm(StartForm):
    count = forms.CharField(required=False)

    def __init__(self, data: Any, action: BulkAction) -> None:
        super().__init__(data, initial=choices_of(action))
        self.expected = action.left if action.left > TYPED_ABOVE else None

    def clean_count(self) -> None:
        if self.expected and self.cleaned_data["count"].replace(",", "") != str(self.expected):
            raise forms.ValidationError(f"Type {self.expected} to confirm.")
