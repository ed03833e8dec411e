from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from access.rules import public
from console.supervision import pulses
from console.supervision.probes import readiness
from runs.models import Heartbeat
from ui.responses import json_response

_BACKGROUND_ROLES = ("engine", "worker")


def frame(request: HttpRequest) -> dict[str, Any]:
    """What every page's frame needs."""
    environment = getattr(request, "environment", None)
    return {
        "env": environment.name if environment else settings.DEFAULT_ENVIRONMENT,
        "zone": timezone.get_current_timezone_name(),
        "base_url": settings.BASE_URL,
        "inngest_dev": settings.INNGEST_DEV,
    }


@public
def health(request: HttpRequest) -> HttpResponse:
    """The whole installation. A role of this web process's own supervisor counts only once it has started."""
    living, starting = Heartbeat.living_roles(), pulses.local.unready()
    missing = [role for role in _BACKGROUND_ROLES if role not in living or role in starting]
    status, body = readiness(missing, pulses.local.is_stopping)
    response = json_response(body, status)
    response._has_been_logged = True  # type: ignore[attr-defined]  # not being ready yet is no error
    return response


@public
def api_root(request: HttpRequest) -> HttpResponse:
    return redirect("api:openapi-json")
