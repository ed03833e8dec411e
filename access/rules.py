"""Closed by default: a view answers only if one of these decorators says who may call it."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from django.views.decorators.csrf import csrf_exempt
from django_htmx.middleware import HtmxDetails

from access.audit import CONSOLE, REST_API, Actor
from access.keys import keyring
from access.models import Environment, Key, Role
from access.roles import places_of
from ui.responses import json_error

View = Callable[..., HttpResponse]

WRONG_SIGNING_KEY = "The signing key is missing or wrong. Set INNGEST_SIGNING_KEY to the key that Stepwell was given."


class ScopedRequest(HttpRequest):
    """A request that has passed its access rule."""

    environment: Environment
    role: int
    actor: Callable[..., Actor]  # takes the reason, if one was given
    htmx: HtmxDetails


def admit(request: HttpRequest, environment: Environment, role: int, name: str) -> None:
    vars(request).update(environment=environment, role=role, actor=partial(Actor, environment, name))


def requires_role(role: Role) -> Callable[[View], View]:
    """For pages under /env/<name>/. `dev` has no login, and everyone is its admin."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: ScopedRequest, environment: str, **arguments: Any) -> HttpResponse:
            if not settings.DEV_MODE and not request.user.is_authenticated:
                raise PermissionDenied("Log in first.")
            # One that the user may not see looks like one that does not exist.
            found = next((one for one in places_of(request) if one.environment.name == environment), None)
            if found is None:
                raise Http404(f'There is no environment named "{environment}", or you have no role in it.')
            admit(request, found.environment, found.role, CONSOLE if settings.DEV_MODE else request.user.get_username())
            require(request, role)
            return view(request, **arguments)

        return declare(guarded, f"{role.label.lower()} role")

    return decorate


def require(request: ScopedRequest, role: Role) -> None:
    """Also for a view of which only a part needs more than its rule asks."""
    if request.role < role:
        raise PermissionDenied(f"This needs the {role.label.lower()} role in {request.environment.name}.")


def requires_signing_key(view: View) -> View:
    """For the endpoints that SDKs call. The key names the environment."""

    @wraps(view)
    def guarded(request: ScopedRequest, **arguments: Any) -> HttpResponse:
        grant = keyring().grant(Key.Kind.SIGNING, bearer_token(request))
        if grant is None:
            return json_error(401, WRONG_SIGNING_KEY)
        admit(request, grant.environment, grant.role, REST_API)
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
