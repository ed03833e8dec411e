"""What a new webhook must be, whether it comes from the page or the JSON API."""

from django import forms
from django.core.validators import RegexValidator

from events.parsing import check_name
from events.store import EventRefused

_DOTTED_PATH = RegexValidator(
    r"^(?!\$\.)[^.[\]]+(\.[^.[\]]+)*\Z", "Write keys with dots between them, such as data.object.id or events.0.id."
)


def _field(label: str, help_text: str, example: str, max_length: int = 200, is_path: bool = False) -> forms.CharField:
    return forms.CharField(
        label=label,
        help_text=help_text,
        max_length=max_length,
        required=not is_path,
        validators=[_DOTTED_PATH] if is_path else [],
        widget=forms.TextInput({"placeholder": example, "autocomplete": "off", "spellcheck": "false"}),
    )


class WebhookForm(forms.Form):
    label = _field("Label", "Its events show this as where they came from.", "Stripe", max_length=80)
    event_name = _field("Event name", "Each delivery becomes an event of this name.", "stripe")
    name_path = _field(
        "Name field",
        'Optional. Its value is added to the name: "type": "invoice.paid" makes stripe/invoice.paid.',
        "type",
        is_path=True,
    )
    id_path = _field(
        "Id field",
        "Optional. A delivery that repeats this value within 24 hours starts no second run.",
        "data.object.id",
        is_path=True,
    )

    def clean_event_name(self) -> str:
        name: str = self.cleaned_data["event_name"]
        if name.endswith(("/", "*")):
            raise forms.ValidationError('Leave out the final "/" or "*". The name field adds that part.')
        try:
            check_name(f"{name}/")  # as the start of a name too, which rules out "inngest" itself
        except EventRefused as error:
            raise forms.ValidationError(str(error)) from None
        return name
