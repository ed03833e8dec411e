"""Inngest's lenient dialect of CEL, evaluated on decoded JSON."""

from engine.expressions.expression import Expression, compile_expression, holds, tokens_at
from engine.expressions.limits import ExpressionError

__all__ = ["Expression", "ExpressionError", "compile_expression", "holds", "tokens_at"]
