"""A span as a step."""

from collections import defaultdict
from collections.abc import Sequence

from runs.usage import NONE, usage_of
from sources.rows import AttemptRow
from sources.traces.spans import Attributes, Span, as_jsonb, moment
from sources.traces.sql import sql


def as_step(
    span: Span, environment_id: int, function_id: int, run_id: str, more: Attributes | None = None
) -> AttemptRow:
    step = AttemptRow(
        environment_id=environment_id,
        function_id=function_id,
        run_id=run_id,
        step_key=span.span_id,
        parent_key=span.parent_id,
        name=span.name,
        kind="span",
        status="failed" if span.is_error else "completed",
        started_at=moment(span.start_ns),
        ended_at=moment(span.end_ns),
        duration_ms=(span.end_ns - span.start_ns) / 1e6,
        attributes=span.stored_attributes(more or {}),
    )
    if (usage := usage_of(None, span.attributes)) is not NONE:
        step.model, step.input_tokens, step.output_tokens, step.reply_id = usage
    if span.is_error:
        _set_error(step, span)
    return step


def insert_steps(steps: Sequence[AttemptRow]) -> None:
    """A statement may write a row only once, so a span's repeats go in later ones."""
    rounds, seen = defaultdict(list), dict[tuple[str, str], int]()
    for step in steps:
        key = step.run_id, step.step_key
        seen[key] = repeat = seen.get(key, 0) + 1
        rounds[repeat].append(step)
    for distinct in rounds.values():
        sql.run("insert_spans", spans=str(as_jsonb(distinct), "utf-8"))


def _set_error(step: AttemptRow, span: Span) -> None:
    """From the last exception that it recorded: earlier ones were handled. OpenTracing has its own names."""
    told = next((event.attributes for event in reversed(span.events) if event.name in ("exception", "error")), {})
    step.set_error(
        _text(told, "exception.type", "error.kind") or _text(span.attributes, "error.type"),
        _text(told, "exception.message", "message", "error.object") or span.status_message or _http_status(span),
        stack=_text(told, "exception.stacktrace", "stack") or None,
    )


def _http_status(span: Span) -> str:
    """An HTTP span that fails by its status code is meant to give no message."""
    code = _text(span.attributes, "http.response.status_code", "http.status_code")
    return code and f"HTTP {code}"


def _text(attributes: Attributes, *keys: str) -> str:
    return next((str(attributes[key]) for key in keys if attributes.get(key)), "")
