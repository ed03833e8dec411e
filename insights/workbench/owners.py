"""Whose saved queries and history a request may see. With no login, an owner is a browser."""

import hashlib
import secrets
from datetime import timedelta

from django.http import HttpRequest, HttpResponse

_COOKIE = "stepwell_browser"
_KEPT = timedelta(days=400)  # the longest that browsers allow


def owner_of(request: HttpRequest) -> str:
    """A digest, so that the database holds nothing with which to pass for the owner."""
    secret = request.COOKIES[_COOKIE] = request.COOKIES.get(_COOKIE) or secrets.token_urlsafe()
    return f"browser:{hashlib.sha256(secret.encode()).hexdigest()}"


def remember_owner(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """For a response to a request that `owner_of` has seen. Each visit renews the cookie."""
    secret = request.COOKIES[_COOKIE]
    response.set_cookie(_COOKIE, secret, _KEPT, secure=request.is_secure(), httponly=True, samesite="Lax")
    return response
