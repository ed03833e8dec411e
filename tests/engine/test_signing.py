import json

import jcs
from hypothesis import example, given, settings
from hypothesis import strategies as st

from engine.protocol.signing import canonical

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
