"""Inngest's lenient dialect of CEL, evaluated on decoded JSON."""

from engine.expressions.expression import Expression, compile_expression, holds, tokens_at
from engine.expressions.limits import ExpressionError
from engine.expressions.reasons import why_failed, why_false

__all__ = ["Expression", "ExpressionError", "compile_expression", "holds", "tokens_at", "why_failed", "why_false"]
