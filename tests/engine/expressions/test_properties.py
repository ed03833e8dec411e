import json
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from engine.expressions import ExpressionError, compile_expression, tokens_at
from engine.expressions.functions import FUNCTIONS

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

# Few values, and ones easily confused, so that conditions often hold.
LOOKALIKES = [None, True, False, 0, -0.0, 1, 1.0, "1", "", 2**63, 2.0**63, 2**63 + 1, [1], [1.0], {"b": 1}, {"b": 1.0}]
EVENTS = [{}, *({"a": value} for value in LOOKALIKES)]
AWKWARD = [*LOOKALIKES, 10**5000, 1e308, float("nan"), float("inf"), "\ud800", "\0", "1h", "0001-01-01T00:00+01:00"]

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)
terms = st.builds(
    str.format,
    st.sampled_from(["{0} == {1}", "({1} == {0})", "{0} != {1}", "({0} == {1} || {0} == 1)"]),
    st.sampled_from(["async.a", "async['a']", "async.a.b"]),
    st.sampled_from(["event.a", "event.a.b", "event.a + 1", "event.a * 1", "null", "1", "async.a", "(event.a || 1)"]),
)
FRAGMENTS = [*"()[]{}.,:?!-+<'\"\\ \n1é", "&&", " in ", "event", ".a", ".map(x,", "x", "has(", "size(", "null", "r"]


@seeded
@given(st.lists(terms, min_size=1, max_size=3).map(" && ".join))
def test_the_index_never_hides_a_match(source):
    condition = compile_expression(source)
    for event, incoming in product(EVENTS, EVENTS):
        try:
            matched = condition.matches(event, incoming)
        except ExpressionError:
            continue
        if matched:
            tokens = condition.equalities(event)
            assert all(token in tokens_at(incoming, path) for path, token in tokens.items())


@seeded
@given(json_values)
def test_json_written_as_a_literal_equals_itself(value):
    literal = json.dumps(value, ensure_ascii=False)
    assert compile_expression(f"event.a == {literal} && json_parse(string([event.a])) == [{literal}]").matches(
        {"a": value}
    )


def assert_json_or_a_short_error(source, event):
    try:
        result = compile_expression(source).evaluate(event)
    except ExpressionError as error:
        result = error
    if isinstance(result, ExpressionError):
        assert len(str(result)) < 120
    else:
        assert isinstance(result, None | int | float | str | list | dict)


@settings(seeded, max_examples=400)
@given(st.text() | st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
def test_any_text_gives_a_value_or_an_expression_error(source):
    assert_json_or_a_short_error(source, {"a": [1]})


def test_any_arguments_give_a_value_or_an_expression_error():
    for name, function in FUNCTIONS.items():
        operands = [f"event.values[{n}]" for n in range(function.arity)]
        if name.isidentifier() and name != "in":
            source = f"{name}({', '.join(operands)})"
        else:
            source = f" {name} ".join(operands) if function.arity == 2 else name[-1] + operands[0]
        compile_expression(source)
        for values in product(AWKWARD, repeat=function.arity):
            assert_json_or_a_short_error(source, {"values": list(values)})
