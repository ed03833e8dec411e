from typing import Any

from django import forms

from insights.metrics.models import DatadogExport

# A choice and never an address, so that no form can have the stored key sent anywhere else.
SITES = {
    "datadoghq.com": "US1",
    "us3.datadoghq.com": "US3",
    "us5.datadoghq.com": "US5",
    "datadoghq.eu": "EU1",
    "uk1.datadoghq.com": "UK1",
    "ap1.datadoghq.com": "AP1",
    "ap2.datadoghq.com": "AP2",
    "ddog-gov.com": "US1-FED",
    "us2.ddog-gov.com": "US2-FED",
}


class DatadogForm(forms.Form):
    site = forms.ChoiceField(
        choices=[(site, f"{site} ({region})") for site, region in SITES.items()],
        help_text="Where your Datadog organisation is.",
    )
    key = forms.RegexField(
        r"^[!-~]+\Z",
        label="API key",
        help_text="From Organization Settings, API Keys. It is stored encrypted and never shown again.",
        max_length=200,
        strip=True,
        error_messages={"invalid": "A key has no spaces or accents in it. Copy it from Datadog again."},
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    prefix = forms.RegexField(  # type: ignore[assignment]
        r"^[A-Za-z][A-Za-z0-9_.]*\Z",
        initial="inngest",
        help_text="What each metric's name begins with, as in inngest.function.runs.",
        max_length=100,
        strip=True,
        error_messages={"invalid": "Begin with a letter, and use only letters, digits, underscores and dots."},
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )

    def __init__(self, data: Any, export: DatadogExport | None) -> None:
        super().__init__(data, initial={"site": export.site, "prefix": export.prefix} if export else None)
        if export:
            self.fields["key"].required = False
            self.fields["key"].help_text = "A key is stored. Leave this empty to keep it."

    def clean_prefix(self) -> str:
        return str(self.cleaned_data["prefix"]).rstrip(".")

    def clean_key(self) -> str:
        key: str = self.cleaned_data["key"]
        if not key and "site" in self.cleaned_data and "site" in self.changed_data:
            raise forms.ValidationError("A key works at one site only. Enter the key for the new site.")
        return key
