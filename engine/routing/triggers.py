"""Whether an event matches a function's triggers."""

from collections.abc import Sequence

from engine.expressions import ExpressionError, compile_expression, why_failed, why_false
from engine.protocol.registration import Trigger
from events import payloads
from events.store import StoredEvent

_MOST_EXPLAINED = 3


def why_no_match(event: StoredEvent, triggers: Sequence[Trigger]) -> tuple[str, str] | None:
    """The kind and detail of the outcome, unless one of the triggers matches."""
    false, failures = [], []
    for trigger in triggers:
        if not (source := trigger.expression):
            return None
        try:
            if compile_expression(source).matches(event.value):
                return None
            false.append(source)
        except ExpressionError as error:
            failures.append(why_failed(source, event.value, error))
    reasons = failures or [why_false(source, event.value) for source in false[:_MOST_EXPLAINED]]
    return "expression_error" if failures else "filtered_out", payloads.storable("; ".join(reasons[:_MOST_EXPLAINED]))
