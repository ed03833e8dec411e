from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from django import forms
from django.core.validators import RegexValidator
from django.forms.models import model_to_dict

from access.local import is_loopback
from sources.temporal.client import TemporalError
from sources.temporal.models import Namespace
from sources.temporal.namespaces.actions import Settings
from sources.temporal.namespaces.addresses import DEFAULT_NAMESPACE, read_address, read_name
from sources.temporal.namespaces.identity import temporal_id_of, twin_of

_PLAIN = {"autocomplete": "off", "spellcheck": "false"}


class NamespaceForm(forms.Form):
    """For a new namespace, or for changing how a stored one is reached."""

    address = forms.CharField(
        help_text="The host and port of Temporal's gRPC frontend, not of its web UI.",
        widget=forms.TextInput({"placeholder": "127.0.0.1:7233", **_PLAIN}),
    )
    name = forms.CharField(
        label="Namespace",
        required=False,
        help_text="In Temporal Cloud it ends with the account's id, as in orders.a1b2c.",
        widget=forms.TextInput({"placeholder": DEFAULT_NAMESPACE, **_PLAIN}),
    )
    tls = forms.BooleanField(label="Use TLS", required=False)
    ca_certificate = forms.CharField(
        label="CA certificate",
        required=False,
        max_length=100_000,
        help_text="Optional. For a server whose certificate is from a private authority, or is self-signed.",
        widget=forms.Textarea({"rows": 3, "placeholder": "-----BEGIN CERTIFICATE-----", **_PLAIN}),
    )
    api_key = forms.CharField(
        label="API key",
        required=False,
        max_length=8_000,
        help_text="Optional. It is stored encrypted, and is never shown again.",
        validators=[RegexValidator(r"^[!-~]+\Z", "An API key has no spaces, and only ASCII characters.")],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    forget_key = forms.BooleanField(label="Forget the stored API key", required=False)

    def __init__(self, data: Mapping[str, str] | None, namespace: Namespace) -> None:
        super().__init__(data, initial=model_to_dict(namespace, ["address", "name", "tls", "ca_certificate"]))
        self._namespace = namespace
        self.fields["name"].disabled = namespace.id is not None
        if namespace.encrypted_api_key:
            self.fields["api_key"].help_text = "A key is stored. Leave this empty to keep it."
        else:
            del self.fields["forget_key"]

    @property
    def settings(self) -> Settings:
        given = self.cleaned_data
        key = given["api_key"] or ("" if given.get("forget_key") else None)
        return Settings(given["address"], given["name"], given["tls"], key, given["ca_certificate"])

    def clean_address(self) -> str:
        return _checked(read_address, self.cleaned_data["address"])

    def clean_name(self) -> str:
        return _checked(read_name, self.cleaned_data["name"])

    def clean_ca_certificate(self) -> str:
        """Only the certificates, since the file may also hold a private key."""
        text = self.cleaned_data["ca_certificate"]
        try:
            found = x509.load_pem_x509_certificates(text.encode()) if text else []
        except (ValueError, x509.InvalidVersion):
            raise forms.ValidationError("Paste the certificate as PEM, with its BEGIN and END lines.") from None
        return "".join(one.public_bytes(Encoding.PEM).decode() for one in found)

    def clean(self) -> dict[str, Any] | None:
        if self.errors:
            return None
        stored, (address, name, tls, key, ca_certificate) = self._namespace, self.settings
        keeps_key = key is None and bool(stored.encrypted_api_key)
        rivals = Namespace.objects.filter(environment=stored.environment, address=address, name=name)
        if rival := (rivals.exclude(id=stored.id) if stored.id else rivals.live()).first():
            removed = " It was removed, and can be added again." if rival.removed_at else ""
            self.add_error("address", f"{rival} has been added already.{removed}")
        elif keeps_key and address != stored.address:
            self.add_error("api_key", "Enter the key again. A stored key is never sent to another address.")
        elif (key or keeps_key) and not tls and not is_loopback(address.rpartition(":")[0].strip("[]")):
            self.add_error("tls", "Turn TLS on, or the API key would cross the network unencrypted.")
        elif ca_certificate and not tls:
            self.add_error("tls", "Turn TLS on, or the CA certificate would not be used.")
        return None

    def try_connection(self) -> TemporalError | None:
        """Why it cannot be reached, if so. One that answers but is the wrong namespace makes the form invalid."""
        trial = self.settings.applied_to(copy(self._namespace))
        trial.id = None
        try:
            temporal_id = temporal_id_of(trial)
        except TemporalError as error:
            return error
        stored = self._namespace
        if twin := twin_of(stored, temporal_id):
            self.add_error("address", f"This namespace is already followed as {twin}.")
        elif trial.address != stored.address and stored.temporal_id not in ("", temporal_id):
            self.add_error(
                "address", "This is another cluster. Add it as a namespace of its own, to keep their runs apart."
            )
        return None


def _checked(read: Callable[[str], str], text: str) -> str:
    try:
        return read(text)
    except ValueError as error:
        raise forms.ValidationError(str(error)) from None
