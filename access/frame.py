"""What every template knows of the person who reads it. Error pages use it too, so it asks the database nothing."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import URLPattern, URLResolver, get_resolver

from access.models import Role
from access.roles import places_of
from access.rules import RANKS

_SECTION = re.compile(r"/env/[^/]+/((?:[^/]+/)?)")
_GROUP_NAME = re.compile(r"\?P<\w+>")


def reader(request: HttpRequest) -> dict[str, Any]:
    role = getattr(request, "role", 0)
    context: dict[str, Any] = {
        "has_login": not settings.DEV_MODE,
        "layout": "base.html" if role or settings.DEV_MODE else "access/bare.html",
        "may": {"operate": role >= Role.OPERATOR, "administer": role >= Role.ADMIN},
    }
    if role and not settings.DEV_MODE and (section := _SECTION.match(request.path)):
        context |= {
            "user": request.user,
            "role": Role(role).label,
            "places": [(one.environment.name, Role(one.role).label) for one in places_of(request)],
            "section": section[1] if section[1] != "charts/" else "",
            "routes": "" if request.user.is_superuser else _routes_for(role),
        }
    return context


@cache
def _routes_for(role: int) -> str:
    """For `reach.js`: each page's pattern, in the order in which they are tried, with the role that this one lacks."""
    return json.dumps([[pattern, rule if RANKS[rule] > role else ""] for pattern, rule in _walk(get_resolver(), "")])


def _walk(route: URLResolver | URLPattern, above: str) -> Iterator[tuple[str, str]]:
    pattern = above + _GROUP_NAME.sub("", route.pattern.regex.pattern).removeprefix("^").removesuffix(r"\Z")
    if isinstance(route, URLResolver):
        for inner in route.url_patterns:
            yield from _walk(inner, pattern)
    elif (rule := getattr(route.callback, "access_rule", "")) in RANKS:
        yield pattern.split("/", 3)[3], rule  # what follows /env/<name>/
