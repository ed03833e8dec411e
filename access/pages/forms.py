"""What these pages' forms share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from access.users.throttle import Throttled


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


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


def render_form(request: HttpRequest, template: str, form: forms.Form, **context: Any) -> HttpResponse:
    response = render(request, f"access/{template}.html", {"form": form, **context}, status=400 if form.errors else 200)
    if seconds := vars(form).get("retry_after"):
        response.status_code, response["Retry-After"] = 429, seconds
    return response
