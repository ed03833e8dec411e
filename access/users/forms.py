from typing import Any

from django import forms
from django.contrib.auth import authenticate, password_validation
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.models import User
from django.http import HttpRequest

from access.models import Environment, Role
from access.users.throttle import count_attempt, forgive

_RULES = "At least 8 characters. Not only digits, not a common password, and not like the user name."


class NameField(UsernameField):
    """Case never tells two users apart."""

    def __init__(self, **options: Any) -> None:
        super().__init__(label="User name", max_length=150, validators=[User.username_validator], **options)

    def to_python(self, value: Any) -> str:
        return str(super().to_python(value)).lower()


def _password_field(label: str, autocomplete: str, help_text: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, max_length=1_000, help_text=help_text, widget=widget)


def _role_field(label: str) -> forms.TypedChoiceField:
    choices = [("", "No access"), *Role.choices]
    return forms.TypedChoiceField(label=label, choices=choices, coerce=int, empty_value=None, required=False)


def check_password(request: HttpRequest, username: str, password: str) -> User | None:
    """Raises `Throttled` without looking at it."""
    count_attempt(request, username)
    if user := authenticate(request, username=username, password=password):
        forgive(request, username)
    return user


class LoginForm(forms.Form):
    username = NameField(widget=forms.TextInput({"autofocus": True}))
    password = _password_field("Password", "current-password")


class PasswordForm(forms.Form):
    password = _password_field("New password", "new-password", _RULES)
    again = _password_field("The same again", "new-password")

    def __init__(self, data: Any, user: User | None) -> None:
        super().__init__(data)
        self.user = user

    def clean(self) -> None:
        if self.errors:
            return
        given = self.cleaned_data
        if given["password"] != given["again"]:
            raise forms.ValidationError({"again": "The two passwords differ."})
        try:
            password_validation.validate_password(given["password"], self.user or User(username=given["username"]))
        except forms.ValidationError as error:
            self.add_error("password", error)


class FirstUserForm(PasswordForm):
    username = NameField()
    field_order = ["username"]


class ChangePasswordForm(PasswordForm):
    current = _password_field("Current password", "current-password")
    field_order = ["current"]


class MemberForm(forms.Form):
    username = NameField()
    role = _role_field("Role")


class UserForm(forms.Form):
    """A user's rights everywhere. Only a new user's name is asked for."""

    username = NameField(help_text="Letters, digits and @ . + - _. An email address will do.")
    is_site_admin = forms.BooleanField(
        label="Site admin", required=False, help_text="Admin of every environment, who manages users and environments."
    )

    def __init__(self, data: Any, user: User | None) -> None:
        super().__init__(data)
        self._environments = {f"role_{one.id}": one for one in Environment.objects.order_by("name")}
        self.fields |= {name: _role_field(f"Role in {one.name}") for name, one in self._environments.items()}
        if user:
            del self.fields["username"]
            self.initial = {f"role_{one.environment_id}": one.role for one in user.memberships.all()}
            self.initial["is_site_admin"] = user.is_superuser

    @property
    def roles(self) -> list[tuple[Environment, int | None]]:
        return [(one, self.cleaned_data[name]) for name, one in self._environments.items() if name in self.data]
