"""What a function's flow-control expressions give for an event."""

import json
from contextlib import suppress

from engine.digests import digest
from engine.expressions import ExpressionError, compile_expression
from engine.limits import MAX_PRIORITY_SECONDS
from engine.protocol.errors import Error
from engine.protocol.flow import FlowOptions
from events.store import StoredEvent


class BadKey(Exception):
    """It fails the run: ignoring the limit could do harm, and a failed run can be replayed."""

    @property
    def error(self) -> Error:
        return Error.of("ExpressionError", str(self))


def key_of(option: str, source: str | None, event: StoredEvent) -> str | None:
    """As text. None if it is missing or false."""
    if not source:
        return ""
    try:
        value = compile_expression(source).evaluate(event.value)
    except ExpressionError as error:
        raise BadKey(f"The {option} key `{source[:200]}` failed on this event. {error}") from None
    if value is None or value is False:
        return None
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def singleton_name(function_id: int, flow: FlowOptions, event: StoredEvent) -> str | None:
    key = key_of("singleton", flow.singleton.key, event) if flow.singleton else None
    return None if key is None else digest("singleton", function_id, key)


def priority_of(flow: FlowOptions, event: StoredEvent) -> int:
    if flow.priority and flow.priority.run:
        with suppress(ExpressionError):
            if type(seconds := compile_expression(flow.priority.run).evaluate(event.value)) is int:
                return min(max(seconds, -MAX_PRIORITY_SECONDS), MAX_PRIORITY_SECONDS)
    return 0
