import pytest

from engine.expressions import compile_expression, tokens_at

EVENT = {"data": {"id": 7}}


def token(value):
    return tokens_at({"field": value}, ("field",))[0]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("event.data.id == async.data.order", {("data", "order"): 7}),
        ("(async['data'].order) == ('o-' + event.data.id)", {("data", "order"): "o-7"}),
        ("async.a == 1 && (async.b > 2 && (true == async.c))", {("a",): 1, ("c",): True}),
        ("async.a == null", {("a",): None}),
        ("async.a == 1 / 0 && async.b == 2", {("b",): 2}),
        ("async.a == 1 || async.b == 2", {}),
        ("!(async.a == 1)", {}),
        ("async.a != 1", {}),
        ("async.a == async.b", {}),
        ("async.a == [1].map(x, async.b)", {}),
        ("async.a[0] == 1 && async[event.key] == 1 && async == event", {}),
        ("async.a == int(now()) && async.b == string(now_plus('1h'))", {}),
    ],
)
def test_terms_that_can_index_a_wait(source, expected):
    assert compile_expression(source).equalities(EVENT) == {path: token(value) for path, value in expected.items()}


def test_equal_values_share_a_token():
    assert token(1) == token(1.0)
    assert token(0) == token(-0.0)
    assert token([1]) == token([1.0])
    assert [token(None)] == tokens_at({}, ("a", "b")) == tokens_at({"a": 1}, ("a", "b"))


def test_a_wait_on_a_missing_field_is_not_offered_every_event_that_lacks_it_too():
    (wanted,) = compile_expression("async.a == event.missing").equalities(EVENT).values()
    assert (wanted in tokens_at({}, ("a",)), wanted in tokens_at({"a": None}, ("a",))) == (False, True)


def test_different_scalars_have_different_printable_tokens():
    scalars = [None, "null", True, "true", False, 0, 1, "1", 1.5, "", "\0\ud800", 10**18, 10**18 + 1, 10**5000]
    tokens = set(map(token, scalars))
    assert len(tokens) == len(scalars)
    assert all(text.isascii() and text.isprintable() for text in tokens)
