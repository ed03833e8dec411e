"""AI usage: the model and tokens of a step, wherever they were reported, and a run's totals."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from db.queries import prefer_keys
from events import payloads
from runs.sql import sql

SDK_METADATA = "inngest.ai"

_MOST_TOKENS = 10**12  # far above any real call, and low enough that no sum overflows
_MOST_CHARACTERS = 200


class Usage(NamedTuple):
    """Columns of an attempt."""

    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    reply_id: str | None = None  # by which a reply that is passed on is counted once

    @property
    def has_tokens(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None


class _Names(NamedTuple):
    """For each part of `Usage`, the keys that may hold it. The first that is present counts."""

    model: tuple[str, ...]
    input_tokens: tuple[str, ...]
    output_tokens: tuple[str, ...]
    reply_id: tuple[str, ...]

    def read(self, fields: Mapping[str, Any]) -> Usage:
        return Usage(
            _first(_text(fields.get(name)) for name in self.model),
            _first(_count(fields.get(name)) for name in self.input_tokens),
            _first(_count(fields.get(name)) for name in self.output_tokens),
            _first(_text(fields.get(name)) for name in self.reply_id),
        )


NONE = Usage()
_IN_METADATA = _Names(
    ("response_model", "request_model", "model"), ("input_tokens",), ("output_tokens",), ("response_id",)
)
_IN_SPAN = _Names(
    ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name"),
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    ("gen_ai.response.id",),
)
_IN_REPLY = _Names(
    ("model", "modelVersion", "model_version", "modelId", "model_name"),
    ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "promptTokenCount", "prompt_token_count"),
    (
        *("output_tokens", "completion_tokens", "outputTokens", "completionTokens"),
        *("candidatesTokenCount", "candidates_token_count"),
    ),
    ("id", "responseId", "response_id"),
)
_SPAN_NAMES = frozenset(name for names in _IN_SPAN for name in names)
_USAGE_KEYS = ("totalUsage", "usage", "usageMetadata", "usage_metadata")
# Anthropic and Gemini report these apart, where other providers include them.
_MORE_INPUT = ("cache_creation_input_tokens", "cache_read_input_tokens")
_MORE_OUTPUT = ("thoughtsTokenCount", "thoughts_token_count")


def usage_of(output: str | None, attributes: Mapping[str, Any] | None = None) -> Usage:
    """Metadata, span attributes and the output all speak of the same calls, so only the first with tokens counts."""
    reports = []
    if attributes:
        if isinstance(metadata := attributes.get(SDK_METADATA), dict):
            reports.append(_IN_METADATA.read(metadata))
        if not _SPAN_NAMES.isdisjoint(attributes):
            reports.append(_IN_SPAN.read(attributes))
    if output and ('"usage' in output or '"totalUsage"' in output):
        reports.append(_in_output(output))
    if not reports:
        return NONE
    counted = next((report for report in reports if report.has_tokens), NONE)
    return counted._replace(
        model=counted.model or _first(report.model for report in reports),
        # With its counts, since an `id` beside a `usage` may be an order's, and the same for two calls.
        reply_id=_first(
            f"{one.reply_id}:{one.input_tokens}:{one.output_tokens}" for one in reversed(reports) if one.reply_id
        ),
    )


def total_usage(run_ids: Collection[str]) -> None:
    """Clear what steps only repeat, and total the rest on their runs. The caller has locked the runs."""
    if run_ids:
        prefer_keys()
        sql.run("total_usage", ids=list(run_ids))


def _in_output(output: str) -> Usage:
    """Only the output's own `usage` counts: one that lies deeper may be a record of some earlier call."""
    try:
        reply = msgspec.json.decode(payloads.queryable(output))
    except (msgspec.DecodeError, RecursionError):
        return NONE
    if not isinstance(reply, dict):
        return NONE
    # The Vercel AI SDK's result lists its calls as `steps`, and only they name the model.
    steps = reply.get("steps")
    calls = [_in_reply(step) for step in steps if isinstance(step, dict)] if isinstance(steps, list) else []
    usage, last = _in_reply(reply), calls[-1] if calls else NONE
    if not usage.has_tokens:
        inputs, outputs = _sum(call.input_tokens for call in calls), _sum(call.output_tokens for call in calls)
        return last._replace(input_tokens=inputs, output_tokens=outputs)
    return usage._replace(model=usage.model or last.model, reply_id=usage.reply_id or last.reply_id)


def _in_reply(reply: dict[str, Any]) -> Usage:
    counts = _first(_object(reply.get(key)) for key in _USAGE_KEYS) or {}
    tokens = _IN_REPLY.read(counts)
    if not tokens.has_tokens:
        return NONE
    about = _IN_REPLY.read((_object(reply.get("response") or reply.get("response_metadata")) or {}) | reply)
    return about._replace(
        input_tokens=_sum([tokens.input_tokens, *(_count(counts.get(name)) for name in _MORE_INPUT)]),
        output_tokens=_sum([tokens.output_tokens, *(_count(counts.get(name)) for name in _MORE_OUTPUT)]),
    )


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def _sum(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _object(value: Any) -> dict[str, Any] | None:
    return value if isinstance(value, dict) else None


def _text(value: Any) -> str | None:
    return payloads.storable(value[:_MOST_CHARACTERS]) if value and isinstance(value, str) else None


def _count(value: Any) -> int | None:
    """Some tracers send their numbers as strings or as floats."""
    try:
        count = msgspec.convert(value, int | None, strict=False)
    except msgspec.ValidationError:
        return None
    return count if count is not None and 0 <= count <= _MOST_TOKENS else None
