"""What the router records about an event that a trigger's condition turned away."""

import pytest

from engine.expressions import holds, why_false
from tests.support.engine import function

DATA = {"total": 5, "tier": "free", "tags": ["a", "b"], "user": {"id": 1}, "items": [{"n": 1}] * 9, "a b": None}


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("event.data.total > 100", "`event.data.total > 100` was false: total is 5"),
        ("event.data.sum > 100", "`event.data.sum > 100` was false: sum is missing"),
        (
            "event.data.total < 9 && (event.data.tier == 'pro' || 'vip' in event.data.tags)",
            "`event.data.tier == 'pro'` was false: tier is \"free\"; "
            '`\'vip\' in event.data.tags` was false: tags is ["a", "b"]',
        ),
        (
            "(event.data.total + 1) * 2 == (event.data.items[0].n) && true",
            "`(event.data.total + 1) * 2 == (event.data.items[0].n)` was false: total is 5, items[0].n is 1",
        ),
        ("event.data.tier > 1 && !has(event.data.user)", "`!has(event.data.user)` was false: user is an object"),
        (
            "event.data.items.exists(x, x.n > 1)",
            "`event.data.items.exists(x, x.n > 1)` was false: items is a list of 9",
        ),
        ("event.data['a b'] == 1", "`event.data['a b'] == 1` was false: event.data[\"a b\"] is null"),
        ("event.name == '`'", r"""`event.name == '\u0060'` was false: event.name is "\u0060go" """.strip()),
        ("(false)", "`false` was false"),
    ],
)
def test_the_false_terms_are_named_with_what_they_read(source, reason):
    event = {"name": "`go", "data": DATA}
    assert not holds(source, event)
    assert why_false(source, event) == reason


def test_a_reason_is_short_however_long_the_condition_and_the_values():
    reason = why_false(
        " || ".join(f"event.data.text == '{'x' * 300}'" for _ in range(20)), {"data": {"text": "y" * 10**6}}
    )
    assert len(reason) < 1300
    assert reason.endswith("; and more")


def test_each_trigger_is_explained_when_the_event_is_routed(engine):
    def triggers(*conditions):
        return [{"event": "go", "expression": condition} for condition in conditions]

    engine.register(
        function("either", triggers=triggers("event.data.a == 1", "event.data.b == 2")),
        function("broken", triggers=triggers("event.data.a > 1")),
    )
    event_id = engine.send(data={"a": "half \ud83d\0"})
    engine.route()
    broken, either = engine.environment.events.get(id=event_id).outcomes.order_by("function__key")
    read = 'a is "half \ufffd\\u0000"'
    assert either.detail == f"`event.data.a == 1` was false: {read}; `event.data.b == 2` was false: b is missing"
    assert broken.detail == f"`event.data.a > 1` failed: Cannot apply '>' to string and number. Here {read}."
