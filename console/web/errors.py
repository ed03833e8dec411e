"""Errors as a short message: JSON for programs, a page for people."""

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import Resolver404

from events.limits import REQUEST_TOO_LARGE
from events.parsing import TooLarge
from ui.responses import json_error

FOR_PROGRAMS = ("/api/", "/v0/", "/v1/", "/fn/", "/invoke/", "/health", "/metrics")
_TITLES = {
    400: "Bad request",
    403: "Not allowed",
    404: "Not found",
    413: "Too large",
    500: "Something broke",
    503: "Unavailable",
}


def respond(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path.startswith(FOR_PROGRAMS) or "HX-Request" in request.headers:
        return json_error(status, message)
    return render(request, "error.html", {"title": _TITLES[status], "message": message}, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig):
        return respond(request, TooLarge.status, REQUEST_TOO_LARGE)
    return respond(request, 400, str(exception))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return respond(request, 403, str(exception))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return respond(request, 403, "This form has expired or came from another site. Reload the page and try again.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    is_unknown_path = isinstance(exception, Resolver404)
    return respond(request, 404, f"There is nothing at {request.path}." if is_unknown_path else str(exception))


def server_error(request: HttpRequest) -> HttpResponse:
    return respond(request, 500, "Stepwell failed to answer. Its log has the cause.")
