"""Names from an environment's own data, which the editor offers between quotes."""

from access.models import Environment
from events.names import received_names
from runs.models import Function, Status

_MOST_EVENT_NAMES = 1_000


def values_by_column(environment: Environment) -> dict[str, list[str]]:
    functions = list(Function.objects.of(environment))
    return {
        "app_id": sorted({function.app.name for function in functions}),
        "function_id": sorted({function.key for function in functions}),
        "source": sorted({function.app.source for function in functions}),
        "event_name": received_names(environment, "", _MOST_EVENT_NAMES),
        "status": Status.values,
    }
