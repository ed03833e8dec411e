import json

import jcs
from hypothesis import example, given, settings
from hypothesis import strategies as st

from engine.protocol import canonical as forms
from engine.protocol.canonical import canonical, canonical_call
from tests.support.engine import ran

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.dictionaries(st.text(), VALUES, max_size=4), st.booleans())
@example({"\U0001f600": 1, "\uffff": 2}, False)
@example({"a": [2**53 + 1, -(2**53) - 1, 1.0, -0.0, 1e21, 1e-7]}, True)
@example({"a": [0.0001, 0.00011, 1e-5, 1e15 - 0.5, 0.1234567890123456, 1.2345678901234568e22, 10**21]}, True)
@example(
    {"12345678901234567": ['\\" 12345678901234567', 12345678901234567, "\U0001f600\\"], "b": '\U0001f600":'}, False
)
@example({"a": "\U0001f600", "b\U0001f600": 1, "b\uffff": 2}, True)
def test_the_fast_form_equals_the_reference(value, escape_non_ascii):
    assert canonical(json.dumps(value, ensure_ascii=escape_non_ascii).encode()) == jcs.canonicalize(value)


def test_half_an_emoji_is_signed_as_javascript_writes_it():
    assert canonical(b'{"b": 1.0, "a": "\\uD83D"}') == b'{"a":"\\ud83d","b":1}'
    assert canonical(b'{"\\uffff": 1, "\\uD83D": 2, "a": 3}') == '{"a":3,"\\ud83d":2,"\uffff":1}'.encode()


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(VALUES, st.dictionaries(st.text(st.characters(codec="ascii")) | st.text(), VALUES, max_size=3), st.booleans())
@example(2**53 + 1, {"b": -(2**53) - 1, "a\n": 1.0}, True)
@example(None, {"\U0001f600": 1, "\uffff": 2}, False)
@example("\ud83d", {}, False)
def test_a_call_has_the_same_form_in_parts_as_whole(event, steps, has_defers):
    call = {"event": event, "events": [event, 1], "steps": steps, "version": -1, "use_api": False, "ctx": {"z": steps}}
    body, known = json.dumps(call | ({"defers": {"b": 1, "a": 2}} if has_defers else {})).encode(), {}
    assert canonical_call(body, known) == canonical_call(body, known) == canonical(body)


def test_a_large_event_is_put_in_form_once_for_all_of_its_runs_calls(engine, monkeypatch):
    sizes = []
    monkeypatch.setattr(forms, "canonical", lambda text: sizes.append(len(text)) or canonical(text))
    call = engine.start({"note": "x" * 50_000})
    for step in "abc":
        assert canonical_call(call.body, call.forms) == canonical(call.body)
        (call,) = engine.answer(call, [ran(step)])
    assert sum(size > 50_000 for size in sizes) == 1
