from functools import reduce

import pytest

from engine.expressions import ExpressionError, compile_expression
from engine.expressions.limits import CACHED_EXPRESSIONS, MAX_DEPTH, MAX_PATTERN_LENGTH, MAX_SOURCE_LENGTH

EVENT = {
    "items": list(range(1000)),
    "text": "a" * 1_000_000,
    "deep": reduce(lambda inner, _: [inner], range(5000), []),
}


def shorten(text):
    return text[:40]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("1" + " " * MAX_SOURCE_LENGTH, "longer than"),
        ("[" * 1000 + "]" * 1000, "nested"),
        ("!" * MAX_DEPTH + "true", "nested"),
        ("event" + ".a" * 1000, "nested"),
        *[(quote + "\\\\" * 2000, "Unexpected") for quote in ('"', "'", '"""', "'''", 'b"')],
    ],
    ids=shorten,
)
def test_oversized_sources_are_refused(source, message):
    with pytest.raises(ExpressionError, match=message):
        compile_expression(source)


@pytest.mark.parametrize(
    "source",
    [
        "!" * (MAX_DEPTH - 1) + "false",
        "(" * 500 + "true" + ")" * 500,
        " || ".join(f"{n} == 299" for n in range(300)),
        "event.items.map(x, x * 2).filter(x, x % 4 == 0).size() == 500",
        "event.items.all(x, !string(x).matches(r'^\\pL+$'))",
        "!event.text.matches('(a+)+b')",
    ],
    ids=shorten,
)
def test_large_but_reasonable_work_is_done(source):
    assert compile_expression(source).matches(EVENT)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("event.items.all(x, event.items.all(y, true)) || true", "steps"),
        ("event.items.all(x, event.items == event.items)", "steps"),
        ("event.items.exists(x, -1 in event.items)", "steps"),
        ("event.items.exists(x, event.text.contains('b'))", "steps"),
        ("event.items.exists(x, 'a'.matches('(' + x))", "steps"),
        ("['ab']" + ".map(x, x + x)" * 50, "steps"),
        ("[[1]]" + ".map(x, x + x)" * 50, "steps"),
        ("[1]" + ".map(x, [x, x])" * 50, "steps"),
        ("[3]" + ".map(x, x * x)" * 50, "out of range"),
        ("event.text.matches('a[ab]{999}c')", "steps"),
        (f"'a'.matches('{'a' * (MAX_PATTERN_LENGTH + 1)}')", "longer than"),
        ("'a'.matches(r'\\pL{1000}')", "too large"),
        (f"'a'.matches('{'a{0,1000}' * 40}')", "too large"),
        ("event.deep == event.deep", "nested too deeply"),
        ("event.deep", "nested too deeply"),
        ("json_parse('" + "[" * 5000 + "')", "nested too deeply|invalid"),
    ],
    ids=shorten,
)
def test_runaway_work_is_stopped(source, message):
    expression = compile_expression(source)
    with pytest.raises(ExpressionError, match=message):
        expression.evaluate(EVENT)


def test_the_cache_is_bounded():
    assert compile_expression("event.a") is compile_expression("event.a")
    assert compile_expression.cache_info().maxsize == CACHED_EXPRESSIONS
