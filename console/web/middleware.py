import logging

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from access.network import host_problem
from access.policy import POLICY
from console.web.errors import FOR_PROGRAMS, respond
from db.errors import TRANSIENT_ERRORS, cause_of
from ui.filters import InvalidFilter

_HSTS = "max-age=31536000"

log = logging.getLogger(__name__)


class GuardMiddleware(MiddlewareMixin):
    """What holds for every request, whichever view takes it."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if "%00" in request.get_full_path():  # PostgreSQL cannot even be asked about such text
            return respond(request, 400, "The address has a NUL character in it.")
        if not settings.DEV_MODE and not request.path.startswith(FOR_PROGRAMS) and (problem := host_problem(request)):
            return respond(request, 400, problem)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, ValidationError):
            return respond(request, 400, " ".join(error.messages))
        if isinstance(error, InvalidFilter):
            return respond(request, 400, str(error))
        if isinstance(error, TRANSIENT_ERRORS):
            response = respond(request, 503, "The database is unavailable. Try again in a moment.")
            response._has_been_logged = True  # type: ignore[attr-defined]
            log.warning("Cannot answer just now: %s", cause_of(error))
            return response
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        response.setdefault("Content-Security-Policy", POLICY)
        if settings.IS_HTTPS:  # Django's own setting would go by this request, which the proxy made in plain HTTP
            response["Strict-Transport-Security"] = _HSTS
        # Otherwise Back shows a run as it was, with buttons that no longer apply.
        response.setdefault("Cache-Control", "no-store")
        return response
