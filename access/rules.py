"""Closed by default: a view answers only if one of these decorators says who may call it."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.views.decorators.csrf import csrf_exempt
from django_htmx.middleware import HtmxDetails

from access.keys import keyring
from access.models import Environment, Key, Role
from ui.responses import json_error

View = Callable[..., HttpResponse]

WRONG_SIGNING_KEY = "The signing key is missing or wrong. Set INNGEST_SIGNING_KEY to the key that Stepwell was given."


class ScopedRequest(HttpRequest):
    """A request that has passed its access rule."""

    environment: Environment
    htmx: HtmxDetails


def requires_role(role: Role) -> Callable[[View], View]:
    """For pages under /env/<name>/. Only `dev`, which has no login, gives anyone a role."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: ScopedRequest, environment: str, **arguments: Any) -> HttpResponse:
            if not settings.DEV_MODE:
                raise PermissionDenied(f"This page needs the {role.label.lower()} role.")
            found = environment == settings.DEFAULT_ENVIRONMENT and Environment.objects.filter(name=environment).first()
            if not found:
                raise Http404(f'There is no environment named "{environment}".')
            request.environment = found
            return view(request, **arguments)

        return declare(guarded, f"{role.label.lower()} role")

    return decorate


def requires_signing_key(view: View) -> View:
    """For the endpoints that SDKs call. The key names the environment."""

    @wraps(view)
    def guarded(request: ScopedRequest, **arguments: Any) -> HttpResponse:
        grant = keyring().grant(Key.Kind.SIGNING, bearer_token(request))
        if grant is None:
            return json_error(401, WRONG_SIGNING_KEY)
        request.environment = grant.environment
        return view(request, **arguments)

    return declare(csrf_exempt(guarded), "signing key")


def public(view: View) -> View:
    """For the few views that show nothing of any environment."""
    return declare(view, "public")


def declare(view: View, rule: str) -> View:
    view.access_rule = rule  # type: ignore[attr-defined]
    return view


def bearer_token(request: HttpRequest) -> str:
    return request.headers.get("Authorization", "").partition(" ")[2].strip()


class ClosedByDefaultMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: View, *_: object) -> None:
        if not hasattr(view, "access_rule"):
            raise PermissionDenied("This view does not say who may call it.")
