import json

import pytest

from events.parsing import parse_events
from events.store import EventRefused


def meta_of(**meta):
    (event,) = parse_events(json.dumps({"name": "a", "meta": meta}).encode(), 1, "event_api")
    return json.loads(event.extras)["meta"]


def test_own_sessions_win_and_inherited_ones_fill_the_room_left():
    inherited = dict.fromkeys("gfedcba", "old")
    merged = meta_of(sessions={"a": None, "g": 2**63}, propagated_sessions=inherited, other=1)
    assert merged == {"other": 1, "sessions": {"g": str(2**63), **dict.fromkeys("bcde", "old")}}
    assert meta_of(sessions=None, propagated_sessions=inherited) == {}


@pytest.mark.parametrize(
    ("sessions", "cause"), [(dict.fromkeys("abcdef", "1"), "5 sessions"), ({"a": True}, "strings")]
)
def test_bad_sessions_are_refused(sessions, cause):
    with pytest.raises(EventRefused, match=cause):
        meta_of(sessions=sessions)
