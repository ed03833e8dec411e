"""What a channel and the heartbeat must be."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django import forms

from insights.alerts.forms import TextField
from insights.alerts.models import Channel


def _secret_url(help_text: str = "") -> TextField:
    # A password field, since that is the one that a page never fills in again.
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return TextField(label="URL", help_text=help_text, max_length=4_000, widget=widget)


class ChannelForm(forms.Form):
    name = TextField(
        max_length=80, help_text="Rules choose channels by this.", widget=forms.TextInput({"autocomplete": "off"})
    )
    url = _secret_url("It is stored encrypted, and never shown again.")

    def __init__(self, channel: Channel, data: Mapping[str, Any] | None) -> None:
        super().__init__(data, initial={"name": channel.name})
        self.channel = channel
        if channel.id:
            self.fields["url"].required = False
            self.fields["url"].help_text = "Leave it empty to keep the one that is stored."

    def clean_url(self) -> str:
        from insights.alerts.sending.services import BadUrl, service_of  # it loads Apprise

        url: str = self.cleaned_data["url"]
        try:
            self.channel.service = service_of(url) if url else self.channel.service
        except BadUrl as error:
            raise forms.ValidationError(str(error)) from None
        return url


class HeartbeatForm(forms.Form):
    url = _secret_url()

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        with suppress(ValueError):
            if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url
        raise forms.ValidationError("Write a whole URL that begins with https:// or http://.")
