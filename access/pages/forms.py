"""What these pages' forms share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from access.users.throttle import Throttled
from ui.forms import render_form


@contextmanager
def refusals_on(form: forms.Form) -> Iterator[None]:
    """An action's refusal is shown above the form, which keeps what was typed."""
    try:
        yield
    except forms.ValidationError as refusal:
        form.add_error(None, refusal)
    except Throttled as refusal:
        form.add_error(None, str(refusal))
        vars(form)["retry_after"] = refusal.seconds


def render_page(request: HttpRequest, template: str, form: forms.Form, **context: Any) -> HttpResponse:
    response = render_form(request, f"access/{template}.html", form, **context)
    if seconds := vars(form).get("retry_after"):
        response.status_code, response["Retry-After"] = 429, seconds
    return response
