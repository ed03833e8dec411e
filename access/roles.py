"""Which environments a person may see, and as what."""

from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest

from access.models import Environment, Membership, Role


class Place(NamedTuple):
    environment: Environment
    role: int


def places_of(request: HttpRequest) -> list[Place]:
    """By name. Read once for each request, so a change of role holds from the next one."""
    if "places" not in vars(request):
        vars(request)["places"] = _read_places(request)
    places: list[Place] = vars(request)["places"]
    return places


def _read_places(request: HttpRequest) -> list[Place]:
    if settings.DEV_MODE:
        return [Place(one, Role.ADMIN) for one in Environment.objects.filter(name=settings.DEFAULT_ENVIRONMENT)]
    if not request.user.is_authenticated:
        return []
    if request.user.is_superuser:
        return [Place(one, Role.ADMIN) for one in Environment.objects.order_by("name")]
    held = Membership.objects.filter(user=request.user).select_related("environment").order_by("environment__name")
    return [Place(one.environment, one.role) for one in held]
