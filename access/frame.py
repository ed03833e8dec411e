"""What every template knows of the person who reads it."""

from typing import Any

from django.http import HttpRequest

from access.models import Role


def reader(request: HttpRequest) -> dict[str, Any]:
    role = getattr(request, "role", 0)
    return {"may": {"operate": role >= Role.OPERATOR, "administer": role >= Role.ADMIN}}
