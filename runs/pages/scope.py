from typing import Any

from access.models import Environment
from runs.models import Function


def scope_choices(environment: Environment) -> dict[str, Any]:
    """What a filter bar offers as functions and apps. Only a whole page evaluates them."""
    functions = Function.objects.of(environment)
    return {
        "function_keys": functions.order_by("key").values_list("key", flat=True).distinct(),
        "app_names": functions.order_by("app__name").values_list("app__name", flat=True).distinct(),
    }
