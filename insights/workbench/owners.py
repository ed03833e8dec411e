"""Whose saved queries and history a request may see. An owner is a user or, with no login, a browser."""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from insights.models import as_owner

_COOKIE = "stepwell_browser"
_KEPT = timedelta(days=400)  # the longest that browsers allow


def owner_of(request: HttpRequest) -> str:
    """For a browser a digest, so that the database holds nothing with which to pass for it."""
    if not settings.DEV_MODE:
        return as_owner(request.user.pk)
    secret = request.COOKIES[_COOKIE] = request.COOKIES.get(_COOKIE) or secrets.token_urlsafe()
    return f"browser:{hashlib.sha256(secret.encode()).hexdigest()}"


def remember_owner(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """For a response to a request that `owner_of` has seen. Each visit renews the cookie."""
    if settings.DEV_MODE:
        response.set_cookie(_COOKIE, request.COOKIES[_COOKIE], _KEPT, httponly=True, samesite="Lax")
    return response
