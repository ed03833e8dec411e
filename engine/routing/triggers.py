"""Whether an event matches a function's triggers."""

from collections.abc import Sequence

from engine.expressions import ExpressionError, compile_expression
from engine.protocol.registration import Trigger
from events import payloads
from events.store import StoredEvent


def why_no_match(event: StoredEvent, triggers: Sequence[Trigger]) -> tuple[str, str] | None:
    """The kind and detail of the outcome, unless one of the triggers matches."""
    verdict = None
    for trigger in triggers:
        try:
            if not trigger.expression or compile_expression(trigger.expression).matches(event.value):
                return None
            verdict = verdict or ("filtered_out", f"{trigger.expression} was false")
        except ExpressionError as error:
            verdict = "expression_error", payloads.storable(f"{trigger.expression}: {error}")
    return verdict
