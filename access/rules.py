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
from access.sessions import to_login
from ui.responses import json_error

View = Callable[..., HttpResponse]

WRONG_SIGNING_KEY = "The signing key is missing or wrong. Set INNGEST_SIGNING_KEY to the environment's key."
_RULES = {role: f"{role.label.lower()} role" for role in Role}
SITE_ADMIN = "site admin role"
RANKS = {rule: int(role) for role, rule in _RULES.items()} | {SITE_ADMIN: Role.ADMIN + 1}  # of the pages' rules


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
                return to_login(request)
            # One that the user may not see looks like one that does not exist.
            found = next((one for one in places_of(request) if one.environment.name == environment), None)
            if found is None:
                raise Http404(f'There is no environment named "{environment}", or you have no role in it.')
            admit(request, found.environment, found.role, CONSOLE if settings.DEV_MODE else request.user.get_username())
            if found.role < role:
                raise PermissionDenied(f"This needs the {_RULES[role]} in {environment}.")
            return view(request, **arguments)

        return declare(guarded, _RULES[role])

    return decorate


def needs_login_mode(view: View) -> View:
    """For the pages about users and keys, which would mean nothing where everyone is admin."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if settings.DEV_MODE:
            raise Http404("There is no login in dev mode. `stepwell start` has users, environments and keys.")
        return view(request, **arguments)

    return guarded


def requires_site_admin(view: View) -> View:
    """For the pages under /env/<name>/ that reach beyond it. Being that environment's admin is not enough."""

    @wraps(view)
    def guarded(request: ScopedRequest, **arguments: Any) -> HttpResponse:
        if not settings.DEV_MODE and not request.user.is_superuser:
            raise PermissionDenied("This reaches beyond one environment, so it needs a site admin.")
        return view(request, **arguments)

    return declare(requires_role(Role.ADMIN)(guarded), SITE_ADMIN)


def requires_login(view: View) -> View:
    """For the pages outside any environment."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        return view(request, **arguments) if settings.DEV_MODE or request.user.is_authenticated else to_login(request)

    return declare(guarded, "login")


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
